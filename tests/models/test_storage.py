import json
import shutil

import numpy as np
import pytest

from stream_imputer.domain.errors import InputError
from stream_imputer.models.storage import load_model, save_model


@pytest.fixture
def folder(model_folder, tmp_path):
    return shutil.copytree(model_folder, tmp_path / "model")


def test_a_model_is_json_and_plain_arrays_and_loads_to_the_same_hash(folder, model):
    assert json.loads((folder / "model.json").read_text())["format_version"] == 1
    with np.load(folder / "arrays.npz", allow_pickle=False) as arrays:
        assert all(arrays[name].dtype != object for name in arrays)
    assert load_model(folder).content_hash == model.content_hash


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "format version 2"),
        ('"G01"', '"G00"', "hash"),
        ("{", "", "cannot be read"),
    ],
)
def test_a_newer_or_altered_manifest_is_refused(folder, old, new, message):
    (folder / "model.json").write_text((folder / "model.json").read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        load_model(folder)


@pytest.mark.parametrize("kept_bytes", [0, 5000])
def test_truncated_arrays_are_refused(folder, kept_bytes):
    (folder / "arrays.npz").write_bytes((folder / "arrays.npz").read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match="cannot be read"):
        load_model(folder)


def test_a_failed_save_leaves_the_old_model_whole(folder, model, monkeypatch):
    monkeypatch.setattr(np, "savez_compressed", lambda *args, **arrays: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        save_model(model, folder)
    assert load_model(folder).content_hash == model.content_hash
    assert list(folder.parent.iterdir()) == [folder]


def test_saving_never_replaces_a_folder_of_other_files(folder, model):
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="something other than a model"):
        save_model(model, folder)
    assert (folder / "notes.txt").read_text() == "mine"
