import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from ssebench.errors import UserError
from ssebench.release.chart import mirror_chart
from ssebench.release.web_image import refuse_written_keys

KEY = "made-up-key-0123456789"


def test_a_key_written_in_a_model_file_stops_the_chart_before_any_push(settings, tmp_path):
    models = shutil.copytree(settings.home / "models", tmp_path / "home/models")
    copy = replace(settings, home=models.parent)
    refuse_written_keys(copy)
    (models / "own.yaml").write_text(f"- {{model_name: own, litellm_params: {{model: a/b, api_key: {KEY}}}}}")
    with pytest.raises(UserError, match="the model own has a key written out") as caught:
        mirror_chart(SimpleNamespace(settings=copy), None, None, None, tmp_path / "values.yaml")
    assert KEY not in str(caught.value)
