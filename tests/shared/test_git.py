import io
import subprocess
import tarfile

from ssebench.build.inputs import Git
from ssebench.build.sources.git import commit_tar
from ssebench.git import git
from tests.support.trees import write_tree


def test_a_commit_is_fetched_whole_from_within_a_git_hook(tmp_path, monkeypatch):
    upstream = write_tree(tmp_path / "upstream", {"top": "1", "src/inner": "2"})
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.invalid")
    for step in (("init",), ("add", "."), (*identity, "commit", "-m", "1")):
        subprocess.run(["git", *step], cwd=upstream, check=True, capture_output=True)
    commit = git(upstream, "rev-parse", "HEAD").decode().strip()
    own = write_tree(tmp_path / "own", {"src/file": ""})
    monkeypatch.chdir(own / "src")
    monkeypatch.setenv("GIT_WORK_TREE", str(own))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(own / "objects"))
    data = b"".join(commit_tar(Git(url=str(upstream), commit=commit), tmp_path / "scratch"))
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        assert tar.getnames() == [f"{commit}/src/inner", f"{commit}/top"]
    assert not (own / "objects").exists()
