"""`serve`: a page for asking questions in a browser."""

import os
import signal
import tempfile
import warnings
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Event

from PIL import Image

from mdetr.errors import UserError
from xmdetr.answer import Answer
from xmdetr.options import ServeOptions
from xmdetr.recipes.asking import answerers

_LARGEST_UPLOAD = "100mb"


def serve(options: ServeOptions) -> None:
    if find_spec("gradio") is None:
        raise UserError("The page needs Gradio. In xMDETR's folder, run: pip install '.[serve]'")
    models = answerers(options)
    # Gradio would keep uploads in a folder that all users of the machine can read.
    with tempfile.TemporaryDirectory(prefix="xmdetr-") as uploads:
        os.environ.update(GRADIO_TEMP_DIR=uploads, GRADIO_ANALYTICS_ENABLED="False")
        # It calls itself once it has started, which must not go to a cluster's proxy.
        unproxied = os.environ.get("no_proxy", os.environ.get("NO_PROXY"))
        os.environ["no_proxy"] = ",".join(filter(None, (unproxied, options.host, "localhost")))
        from xmdetr.showing.page import THEME, page

        warnings.filterwarnings("ignore", ".*deprecated", module="gradio")  # at every question

        def ask(lang: str, picture: Image.Image, question: str) -> Answer:
            return models[lang].answer(picture, question, options.min_score, options.top)

        blocks = page({lang: one.has_boxes for lang, one in models.items()}, ask, Path(uploads))
        try:
            _, address, _ = blocks.launch(
                server_name=options.host,
                server_port=options.port,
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
                f"Could not listen on {options.host}:{options.port}. Try another --port or --host."
            ) from None
        print(f"Open {address} in a browser. Ctrl-C stops it.", flush=True)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            Event().wait()
        blocks.close(verbose=False)
