from pathlib import Path

import doomformer as df


def test_nightmare_beats_a_five_gram_on_held_out_names(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "training")
    import names

    net, lines = df.load("nightmare"), names.split(names.read_names(names.ALL))
    train, test = (names.sequences(net.vocabulary, part, net.context) for part in (lines.train, lines.test))
    assert not any(map(net.has_seen, lines.test))
    assert net.perplexity(test) < names.perplexity([names.kneser_ney(train, net.tokens)], test)
