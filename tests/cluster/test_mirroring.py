"""Copying a run directory out of a pod, with both ends in this process."""

import json
import os

import pytest

from ssebench.backends.kubernetes.pod import mirroring
from ssebench.backends.kubernetes.pod.frames import Kind
from ssebench.backends.kubernetes.pod.mirroring import Receiver, Sender
from tests.support.trees import write_tree


class Pair:
    def __init__(self, folder):
        self.pod, self.host = folder / "pod", folder / "host"
        self.pod.mkdir()
        self.host.mkdir()
        self.sender, self.receiver = Sender(self.pod), Receiver(self.host)

    def sync(self):
        frames = []
        self.sender.send_changes(lambda *frame: frames.append(frame))
        for kind, payload in frames:
            if kind in Receiver.KINDS:
                self.receiver.take(kind, payload)
        return frames

    def files(self):
        return {str(p.relative_to(self.host)): p.read_text() for p in self.host.rglob("*") if not p.is_dir()}


@pytest.fixture
def pair(tmp_path):
    made = Pair(tmp_path)
    yield made
    made.receiver.close()


def test_only_what_changed_is_sent(pair):
    write_tree(pair.pod, {"log": "one", "same": "aa", "a/b/é": "x", "was-file": "", "was-folder/f": "y"})
    pair.sync()
    (pair.host / "result.json").write_text("the host's")
    for name in ("was-file", "was-folder/f", "a/b/é"):
        (pair.pod / name).unlink()
    (pair.pod / "was-folder").rmdir()
    changed = {"log": "one two", "same": "bb", "was-file/f": "1", "was-folder": "2"}
    write_tree(pair.pod, changed)
    assert sorted(data for kind, data in pair.sync() if kind == Kind.DATA) == [b" two", b"1", b"2", b"bb"]
    assert pair.files() == {**changed, "result.json": "the host's"}
    assert Kind.DATA not in dict(pair.sync())


def test_what_went_while_the_link_was_down_goes_here_too(pair):
    write_tree(pair.pod, {"stays": "1", "goes/too": "2"})
    pair.sync()
    (pair.pod / "goes").rename(pair.pod / "moved")
    pair.sender = Sender(pair.pod)
    pair.receiver.start_over()
    pair.sync()
    assert pair.files() == {"stays": "1", "moved/too": "2"}
    assert not (pair.host / "goes").exists()


def test_links_pipes_and_special_modes_stay_behind(pair, tmp_path):
    write_tree(tmp_path, {"outside/secret": "no", "pod/tool": "yes"})
    (pair.pod / "file-link").symlink_to(tmp_path / "outside/secret")
    (pair.pod / "folder-link").symlink_to(tmp_path / "outside")
    os.mkfifo(pair.pod / "pipe")
    (pair.pod / os.fsdecode(b"\xff")).touch()
    (pair.pod / "tool").chmod(0o6777)
    pair.sync()
    assert pair.files() == {"tool": "yes"}
    assert (pair.host / "tool").stat().st_mode & 0o7122 == 0o100


def test_a_huge_archive_cannot_crowd_out_the_patch(pair):
    write_tree(pair.pod, {"archive/huge": "", "archive/small": "s", "final.patch": "p"})
    os.truncate(pair.pod / "archive/huge", mirroring.MAX_BYTES)
    assert b"archive/huge" in dict(pair.sync())[Kind.NOTE]
    assert pair.files() == {"archive/small": "s", "final.patch": "p"}


@pytest.mark.parametrize("path", ["../outside/x", "/x", "a/../../x", "", "a//b", "link/x", "x" * 2000])
def test_no_path_leads_out_of_the_run_directory(pair, tmp_path, path):
    (tmp_path / "outside").mkdir()
    (pair.host / "link").symlink_to(tmp_path / "outside")
    with pytest.raises((ValueError, NotADirectoryError)):
        pair.receiver.take(Kind.FILE, json.dumps([path, 0, False]).encode())
    assert not list((tmp_path / "outside").iterdir())


def test_a_sender_that_ignores_the_limits_is_refused(pair, monkeypatch):
    monkeypatch.setattr(mirroring, "MAX_BYTES", 10)
    pair.receiver.take(Kind.FILE, b'["big", 0, false]')
    with pytest.raises(ValueError, match="the results are over"):
        pair.receiver.take(Kind.DATA, b"x" * 21)
    assert pair.files() == {"big": ""}
