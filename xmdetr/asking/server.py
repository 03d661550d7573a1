"""Serving the page until the process is told to stop."""

import os
import signal
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path
from threading import Event

from mdetr.errors import UserError
from xmdetr.asking.answerer import Answerer

_LARGEST_UPLOAD = "100mb"


def serve_page(
    models: dict[str, Answerer], *, host: str, port: int, min_score: float, top: int
) -> None:
    # Gradio would keep uploads in a folder that all users of the machine can read.
    with tempfile.TemporaryDirectory(prefix="xmdetr-") as uploads:
        os.environ.update(GRADIO_TEMP_DIR=uploads, GRADIO_ANALYTICS_ENABLED="False")
        # It calls itself once it has started, which must not go to a cluster's proxy.
        unproxied = os.environ.get("no_proxy", os.environ.get("NO_PROXY"))
        os.environ["no_proxy"] = ",".join(filter(None, (unproxied, host, "localhost")))
        from xmdetr.asking.page import THEME, page

        warnings.filterwarnings("ignore", ".*deprecated", module="gradio")  # at every question
        blocks = page(models, Path(uploads), min_score, top)
        try:
            _, address, _ = blocks.launch(
                server_name=host,
                server_port=port,
                share=False,
                ssr_mode=False,
                mcp_server=False,
                enable_monitoring=False,
                max_file_size=_LARGEST_UPLOAD,
                footer_links=[],
                theme=THEME,
                quiet=True,
                prevent_thread_lock=True,
            )
        except OSError:
            raise UserError(
                f"Could not listen on {host}:{port}. Try another --port or --host."
            ) from None
        print(f"Open {address} in a browser. Ctrl-C stops it.", flush=True)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            Event().wait()
        blocks.close(verbose=False)
