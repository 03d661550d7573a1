"""An LSTM's question vector times the picture's (Antol et al., 2015)."""

from torch import nn

from xmdetr.baselines.config import BaselineConfig
from xmdetr.baselines.network import Fused, Inputs, Network, RecurrentQuestion


class Lstm(Network):
    def __init__(self, config: BaselineConfig, channels: int, vocabulary: int) -> None:
        super().__init__(config, channels, vocabulary)
        self._picture_as_state = config.picture_as_state
        self.question = RecurrentQuestion(nn.LSTM, vocabulary, self.width)
        self.picture = nn.Sequential(nn.Dropout(0), nn.Linear(channels, self.width), nn.Tanh())
        self.hidden = nn.Sequential(nn.Linear(self.width, self.width), nn.Tanh())
        # Starts as a pass-through, so that the question is heard before the picture makes sense.
        nn.init.ones_(self.picture[1].get_parameter("bias"))

    def forward(self, inputs: Inputs) -> Fused:
        picture = self.picture(inputs.cells.mean(1))
        if self._picture_as_state:
            return Fused(self.hidden(self.question(inputs, picture)))
        return Fused(self.hidden(self.question(inputs) * picture))
