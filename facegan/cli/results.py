"""Where each input's result goes, and whether it is already there."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from facegan.cli.records import Record, content_key, read_record, record_path, records_in, settings_key, stamp_key
from facegan.errors import InputError
from facegan.io.cache import cache_key


class Results:
    """The results of one command in one output folder. None is replaced, unless by a new one for the same input."""

    def __init__(
        self,
        folder: Path,
        main_file: Callable[[Path, str], Path],
        options: Mapping[str, object],
        may_skip: Callable[[Path], bool] = lambda path: True,
        is_corrected: Callable[[Path], bool] = lambda main_file: False,
    ) -> None:
        """
        Args:
            folder: the command's `-o`.
            main_file: gives the file that is written last, from an input and its result's name. If the user named the
                result's place, it ignores the name, and anything else that is there is an error, unless `options` have
                `overwrite`.
            options: the command's, by name.
            may_skip: whether this input is skipped if its result is done.
            is_corrected: whether the user has worked on a file that goes with this main file.
        """
        self.main_file, self._may_skip, self._is_corrected = main_file, may_skip, is_corrected
        self._settings, self._overwrite = settings_key(options), bool(options.get("overwrite"))
        self._contents: dict[str, str] = {}  # by stamp
        self._names = defaultdict[tuple[str, str], list[str]](list)  # by the input's name and content
        self._claimed: set[str] = set()
        for _, record in records_in(folder):
            self._contents[record.stamp] = record.content
            self._names[record.file_name, record.content].append(record.name)

    def place(
        self, path: Path, name: str, partners: Iterable[Path | None], fused_with: Sequence[Path] = ()
    ) -> tuple[Record, bool]:
        """The record that `path`'s result is to have, and whether that result is done.

        Its name is the one that this input had before or else `name`, with a number if that is another's.
        `partners` are the files of landmarks or annotations that go into this input's result.
        `fused_with` are other inputs that give the one result together with `path`.
        """
        stamp, content = self._keys(path)
        for other_stamp, other_content in map(self._keys, fused_with):
            stamp, content = cache_key(stamp, other_stamp), cache_key(content, other_content)
        settings = cache_key(self._settings, [one and content_key(one) for one in partners])
        wanted = Record(name, cache_key(path.resolve().name), stamp, content, settings)
        if self.main_file(path, name) == self.main_file(path, f"{name}-2"):
            self._require_replaceable(path, self.main_file(path, name), content)
            return wanted, False
        own = [
            record
            for earlier in self._names[wanted.file_name, content]
            if earlier.casefold() not in self._claimed and (record := self._unchanged(path, earlier, content))
        ]
        done = [
            one for one in own if one.succeeded and one.settings == settings and self.main_file(path, one.name).exists()
        ]
        replaceable = [one for one in own if not self._is_corrected(self.main_file(path, one.name))]
        is_done = bool(done) and self._may_skip(path)
        usable = done if is_done else replaceable
        chosen = usable[0].name if usable else self._free_name(path, name)
        self._claimed.add(chosen.casefold())
        return replace(wanted, name=chosen), is_done

    def writing(self, path: Path, record: Record) -> AbstractContextManager[None]:
        """`recording` for the result of the input `path`."""
        return recording(self.main_file(path, record.name), record)

    def _require_replaceable(self, path: Path, main_file: Path, content: str) -> None:
        """The user named this place, but may have forgotten what is there."""
        if main_file.exists() and main_file.samefile(path):
            raise InputError(f"{main_file} is the video itself, which is never overwritten")
        if self._overwrite or not main_file.is_file() or not main_file.stat().st_size:
            return
        if (record := read_record(main_file)) is None:
            problem = "is already there, and is not known to be this video's result"
        elif record.content != content:
            problem = "is another video's result"
        elif record.result != content_key(main_file):
            problem = "has been changed since it was written"
        else:
            return
        raise InputError(f"{main_file} {problem}; choose another -o, or replace it with --overwrite")

    def _keys(self, path: Path) -> tuple[str, str]:
        """An input's stamp and content."""
        stamp = stamp_key(path)
        if (content := self._contents.get(stamp) or content_key(path)) is None:
            raise InputError(f"{path} can't be read" if path.exists() else f"{path}: no such file")
        return stamp, content

    def _unchanged(self, path: Path, name: str, content: str) -> Record | None:
        """The record of that result, if it is for this content and no one has changed its main file since."""
        main_file = self.main_file(path, name)
        record = read_record(main_file)
        is_ours = record and record.content == content and content_key(main_file) in (None, record.result)
        return record if is_ours else None

    def _free_name(self, path: Path, name: str) -> str:
        def is_free(candidate: str) -> bool:
            main_file = self.main_file(path, candidate)
            taken = main_file.exists() or record_path(main_file).exists() or self._is_corrected(main_file)
            return not taken and candidate.casefold() not in self._claimed

        return next(filter(is_free, (f"{name}-{number}" if number > 1 else name for number in count(1))))


@contextmanager
def recording(main_file: Path, record: Record) -> Iterator[None]:
    """The block writes the result. Until it ends well, the record says that the result isn't done."""
    is_new_folder, earlier = not main_file.parent.exists(), read_record(main_file)
    before, succeeded = content_key(main_file), False
    replace(record, result=before).write(main_file)
    try:
        yield
        succeeded = True
    finally:
        after = content_key(main_file)
        if succeeded or after != before or (earlier and earlier.content == record.content):
            replace(record, result=after, succeeded=succeeded).write(main_file)
        elif earlier:  # another input's result, which is as it was
            earlier.write(main_file)
        else:
            record_path(main_file).unlink()
            if is_new_folder and not any(main_file.parent.iterdir()):
                main_file.parent.rmdir()
