from random import Random

from hypothesis import given
from hypothesis import strategies as st

from xmdetr.language.code_switching import CodeSwitcher
from xmdetr.language.tokenizer import TextTokenizer
from xmdetr.language.word_order import reordered
from xmdetr.streams.distill.batches import ParallelSource

ENTRIES = {"the": [""], "red": ["rot"], "circle": ["Kreis"], "is there": ["gibt es"]}


@given(st.lists(st.sampled_from([*ENTRIES, "cross"]), min_size=1, max_size=8), st.integers())
def test_reordered_words_stay_aligned_with_their_english(world, phrases, seed):
    english, german = (TextTokenizer(str(world / name)) for name in ("roberta", "xlm-roberta"))
    text, random = f"{' '.join(phrases)}?", Random(seed)
    switched = reordered(CodeSwitcher(ENTRIES)(text, 1, random), random)
    assert switched.text.endswith("?")
    batch = ParallelSource(None, None, english, german, None, 0, 0, None).collate(
        [(text, switched)]
    )

    def words(side, tokenizer):
        groups = (side.tokens.ids[0][shares > 0].tolist() for shares in side.words[0])
        return [tokenizer.backend.decode(ids).strip() for ids in groups][1:-2]

    pairs = zip(words(batch.english, english), words(batch.switched, german), strict=True)
    expected = [(one, ENTRIES.get(one, [one])[0]) for one in phrases if one != "the"]
    assert sorted(pairs) == sorted(expected)
