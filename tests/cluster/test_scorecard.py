import csv
import io
import json

from tests.support.cli import ssebench
from tests.support.results import write_run


def test_unenforced_egress_shows_in_every_form_of_a_report(tmp_path):
    def report(*options):
        return ssebench("report", *options, cwd=tmp_path).stdout

    write_run(tmp_path / "results", "a", "passed")
    assert "enforced" not in report()
    receipt = write_run(tmp_path / "results", "b", "passed") / "run.lock.json"
    receipt.write_text(json.dumps({**json.loads(receipt.read_text()), "unenforced_egress": True}))
    for form in ("markdown", "html"):
        assert "Egress was not enforced in 1 of 2 measured trials" in (text := report("--format", form))
        assert "restricted egress (not enforced)" in text.replace("\\", "")
    [row] = csv.DictReader(io.StringIO(report("--format", "csv")))
    assert row["unenforced_egress"] == "1"
