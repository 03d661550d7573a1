"""How a stream joins a job."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from xmdetr.engine.stream import Stream
from xmdetr.vqa.english_model import EnglishModel


class Builder(ABC):
    """Its constructor reads and checks its inputs, before any model is built.

    That takes the `Job`, and as keywords the options that it names. It may also name `english`,
    the `SwitchedQuestions`, and `corpus`.
    """

    parts: tuple[str, ...] = ()  # of the model's optional ones, those that it trains

    def texts(self) -> Iterable[str]:
        """Their tokens get embedding rows that train."""
        return ()

    @abstractmethod
    def stream(self, model: EnglishModel) -> Stream | None:
        """None if it cannot teach this model."""
