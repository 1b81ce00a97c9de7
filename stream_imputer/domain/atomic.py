"""Files and folders that appear whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stream_imputer.domain.errors import InputError


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write; on success it takes the target's place. A folder replaces the whole folder."""
    target = target.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent)
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror}; choose another --out") from error
    with scratch:
        draft = Path(scratch.name, target.name)
        yield draft
        if target.exists() and draft.is_dir() != target.is_dir():
            raise InputError(
                f"{target} exists and is a {'folder' if target.is_dir() else 'file'}; choose another --out"
            )
        if target.is_dir():
            target.rename(draft.with_name(f"{draft.name}.old"))
        draft.replace(target)
