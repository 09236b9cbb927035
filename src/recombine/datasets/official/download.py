"""The only code that reaches the network for data."""

import time
from pathlib import Path

import pooch
import requests
from rich.console import Console
from rich.progress import DownloadColumn, Progress, TransferSpeedColumn

from recombine import limits
from recombine.errors import InputError, log

_PAUSES = (1, 4)  # seconds before the second and the third attempt
_WORTH_RETRYING = {408, 429, 500, 502, 503, 504}


def download(url: str, path: Path, checksum: str | None) -> None:
    """Save `url` as `path`. `checksum` is written as 'md5:...' or 'sha256:...'."""
    for pause in (*_PAUSES, None):
        try:
            with _Bar(path.name) as bar:
                pooch.HTTPDownloader(progressbar=bar, chunk_size=2**18, timeout=60)(url, str(path), None)
            break
        except requests.RequestException as error:
            status = None if error.response is None else error.response.status_code
            reason = f"the server answered {status}" if status else "the connection failed or was cut off"
            if pause is None or (status and status not in _WORTH_RETRYING):
                raise InputError(f"Cannot download {url}: {reason}.") from error
            log.warning(f"Downloading {url}: {reason}. Trying again.")
            time.sleep(pause)
    with path.open("rb") as file:
        if file.read(1024).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            raise InputError(f"Cannot download {url}: it gives a web page in place of the file.")
    if checksum and not has_checksum(path, checksum):
        raise InputError(f"The file from {url} is damaged or has changed: its checksum is not {checksum}.")


def has_checksum(path: Path, checksum: str) -> bool:
    algorithm, _, expected = checksum.partition(":")
    return pooch.file_hash(str(path), algorithm) == expected


class _Bar:
    """A Rich progress bar with the interface that pooch expects."""

    def __init__(self, title: str) -> None:
        console = Console(stderr=True)
        columns = (*Progress.get_default_columns(), DownloadColumn(), TransferSpeedColumn())
        self._progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self._task = self._progress.add_task(title)
        self._done = self.total = 0

    def __enter__(self) -> "_Bar":
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._progress.stop()

    def update(self, size: int) -> None:
        self._done += size
        if max(self._done, self.total) > limits.ARCHIVE_BYTES:
            raise InputError(f"The download is larger than the limit of {limits.ARCHIVE_BYTES >> 30} GiB.")
        self._progress.update(self._task, completed=self._done, total=self.total or None)

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        """Leaving the `with` block stops the bar, after a failure too."""
