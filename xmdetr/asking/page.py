"""The Gradio page: drop a picture, pick a language, ask."""

import os
from collections.abc import Mapping
from pathlib import Path

import gradio as gr
from markupsafe import Markup

from mdetr.errors import UserError
from mdetr.pictures import decode_picture
from xmdetr.asking.answerer import Answerer
from xmdetr.asking.figure import figure

_SHOWN_SIDE = 720
_REPLY = Markup(
    '<p dir="auto" class="asked">{}</p><h2 dir="auto" class="answer" style="margin:.2em 0">{} '
    '<small>{:.0%}</small></h2><p dir="auto">{}</p>{}'
)
_PROBLEM = Markup('<p role="alert" class="problem">{}</p>')
# Gradio's own themes fetch their fonts from Google.
THEME = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"])


def page(models: Mapping[str, Answerer], uploads: Path, min_score: float, top: int) -> gr.Blocks:
    languages = list(models)

    def reply(upload: str | None, lang: str, question: str) -> str:
        try:
            # The client names this path. It is judged as text, so no other file is looked at.
            file = Path(os.path.normpath(upload or ""))
            if not (file.is_relative_to(uploads) and file.is_file()):
                raise UserError("Drop a picture first.")
            picture = decode_picture(file.read_bytes(), file.name)
            answer = models[lang].answer(picture, question or "", min_score, top)
        except UserError as error:
            return str(_PROBLEM.format(error))
        if answer.restated not in (None, question):
            question += f" ({answer.restated})"
        others = ", ".join(f"{text} {chance:.0%}" for text, chance in answer.runners_up)
        shown = figure(picture, answer, _SHOWN_SIDE)
        shown += Markup() if models[lang].has_boxes else Markup("<p>This model gives no boxes.</p>")
        return str(_REPLY.format(question, answer, answer.probability, others, shown))

    with gr.Blocks(analytics_enabled=False, title="xMDETR", delete_cache=(600, 3600)) as blocks:
        gr.Markdown("# Ask about a picture")
        with gr.Row():
            with gr.Column():
                picture = gr.Image(
                    label="Picture", sources=["upload", "clipboard"], height=360, buttons=[]
                )
                # The file is handed over unopened, so that our reader checks and explains it.
                picture.preprocess = lambda payload: payload.path if payload else None
                is_told = len(languages) == 1 and models[languages[0]].restates
                lang = gr.Radio(
                    languages, value=languages[0], label="Language", visible=not is_told
                )
                question = gr.Textbox(label="Question", max_lines=1)
                button = gr.Button("Ask", variant="primary")
            with gr.Column():
                shown = gr.HTML(elem_id="reply")
        for field in (picture, lang, question):
            field.async_move_resource_to_block_cache = _unfetched
        gr.on(
            [button.click, question.submit], reply, [picture, lang, question], shown, api_name="ask"
        )
    return blocks


async def _unfetched(path: str) -> str:
    """Gradio would download a URL that is sent as a file, and keep it among the uploads."""
    return path
