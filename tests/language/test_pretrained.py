"""Hugging Face names and folders, with their own tokenizers. The hub is a folder here."""

import pickle
import shutil

import huggingface_hub
import pytest
import tokenizers
import torch
import transformers
from language.test_language_models import LLAMA

import doomformer as df
from doomformer.runtime import pretrained

TEMPLATE = "{% for m in messages %}<s>{{ m.content }}</s>{% endfor %}{{ '<s>' if add_generation_prompt }}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    plain = tokenizers.Tokenizer(tokenizers.models.BPE())
    plain.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    plain.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=11, special_tokens=["<pad>", "<s>", "</s>"])
    plain.train_from_iterator(["ab ab ca é"] * 2, trainer)
    folder = tmp_path_factory.mktemp("model")
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=plain, bos_token="<s>", eos_token="</s>", chat_template=TEMPLATE
    ).save_pretrained(folder)
    torch.manual_seed(2)
    sizes = LLAMA | {
        "num_hidden_layers": 1,
        "hidden_size": 4,
        "intermediate_size": 4,
        "initializer_range": 0.5,
    }
    module = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes))
    module.lm_head.weight.data[:3] = 0  # so that it writes text, and no end
    module.save_pretrained(folder)
    return folder


@pytest.fixture
def downloads(folder, tmp_path, monkeypatch):
    """The files that were asked for. Only the name someone/tiny exists."""
    asked, snapshot = [], tmp_path / "snapshot"
    snapshot.mkdir()

    def file(name, filename):
        if name != "someone/tiny":
            raise OSError("404 Client Error")
        asked.append(filename)
        return shutil.copy2(folder / filename, snapshot)

    def files(name, allow_patterns):
        for path in {path for pattern in allow_patterns for path in folder.glob(pattern)}:
            file(name, path.name)
        return snapshot

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", file)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", files)
    monkeypatch.setenv("DOOMFORMER_CACHE", str(tmp_path / "cache"))
    return asked


def test_a_folder_brings_its_own_tokenizer_and_keeps_it_when_saved(folder, tmp_path):
    theirs = transformers.AutoTokenizer.from_pretrained(folder)
    df.convert(folder).save(tmp_path / "net.npz")
    net = df.load(tmp_path / "net.npz")
    assert net.encode("ab é").tolist() == theirs("ab é").input_ids
    assert net.encode("").tolist() == [theirs.bos_token_id]
    vocabulary = pickle.loads(pickle.dumps(net.vocabulary))
    asked = theirs.apply_chat_template([{"role": "user", "content": "ca"}], add_generation_prompt=True)
    assert vocabulary.opening(vocabulary.asking("ca")) == asked["input_ids"]
    first_byte = theirs.convert_tokens_to_ids("Ã")
    assert vocabulary.decode([*theirs("ab").input_ids, first_byte]) == "ab"


def test_story_downloads_a_name_converts_it_once_and_answers_in_doom(
    downloads, command, monkeypatch, tmp_path
):
    told = command("story", "ab", "--model", "someone/tiny", "--tokens", 3, "--json").json
    monkeypatch.setattr(pretrained, "convert_language_model", None)
    command("convert", "someone/tiny", "-o", tmp_path / "net.npz")
    assert command("plan", "someone/tiny", "--json").json["recommendation"]
    net = df.load(tmp_path / "net.npz")
    tokens = net.encode("<s>ab</s><s>").tolist()
    for _ in range(3):
        tokens.append(int(net.logits(tokens)[-1].argmax()))
    assert (told["text"], told["tokens"], told["exact"]) == (net.vocabulary.decode(tokens), 3, True)


def test_too_little_memory_is_said_before_the_download(downloads, command, monkeypatch):
    monkeypatch.setenv("DOOMFORMER_MEMORY_GB", "0.00001")
    assert "weights, it needs" in command("story", "--model", "someone/tiny", status=1).err
    assert downloads == ["config.json"]


def test_a_wrong_name_is_named_and_a_mistyped_path_is_not_looked_up(
    downloads, command, tmp_path, monkeypatch
):
    assert "cannot be downloaded" in command("story", "--model", "someone/else", status=1).err
    monkeypatch.chdir(tmp_path)
    for path in "someone/tiny.npz", "snapshot/tiny":
        assert "there is no file" in command("story", "--model", path, status=1).err
    assert not downloads
