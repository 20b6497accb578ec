"""A Hugging Face model by its name or its folder: its files, its size and its tokenizer."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from doomformer.errors import InputError
from doomformer.extras import require
from doomformer.nets.transformer.vocabulary import TokenizerVocabulary

SAFELY = {"local_files_only": True, "trust_remote_code": False}
_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_TYPES = (".npz", ".bin", ".onnx", ".nir", ".pt", ".pth", ".pkl", ".pickle", ".joblib")
_FILES = [
    *("config.json", "adapter_config.json", "model*.safetensors", "model.safetensors.index.json"),
    *("tokenizer*", "vocab.json", "merges.txt", "special_tokens_map.json", "chat_template.jinja"),
]
_MESSAGE = "\0message\0"


class Size(NamedTuple):
    parameters: int
    weights: int
    """Those in matrices."""


def is_name(source: Any) -> bool:
    """Whether it has the form owner/model, and is not a path with a slip in it."""
    if not (isinstance(source, str) and _NAME.fullmatch(source)):
        return False
    return not (Path(source).parent.exists() or source.lower().endswith(_FILE_TYPES))


def folder_of(source: str | Path, weights: bool = True) -> Path:
    """A name's files are downloaded into the hub's own cache. Without `weights`, only its configuration."""
    if not is_name(source):
        return Path(source)
    require("transformers", "hf")
    hub = import_module("huggingface_hub")
    try:
        config = Path(hub.hf_hub_download(source, "config.json"))
        return Path(hub.snapshot_download(source, allow_patterns=_FILES)) if weights else config.parent
    except Exception as error:  # the hub lets its HTTP library's errors through
        cause = error.strerror if isinstance(error, OSError) and error.errno else None
        raise InputError(
            f"there is no folder {source}, and it cannot be downloaded from Hugging Face"
            + (f": {cause}" if cause else "; check the name, the connection, and that you may read the model")
        ) from error


@contextmanager
def reading(folder: Path) -> Iterator[Any]:
    """Gives the `transformers` library."""
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder} lacks config.json; write it with save_pretrained")
    if (folder / "adapter_config.json").exists() or b'"auto_map"' in (folder / "config.json").read_bytes():
        raise InputError(f"{folder} has an adapter or code of its own; load it yourself, and give the module")
    require("transformers", "hf")
    try:
        yield import_module("transformers")
    except InputError:
        raise
    except (
        ImportError,
        OSError,
        RuntimeError,
        ValueError,
        import_module("safetensors").SafetensorError,
    ) as error:
        raise InputError(f"cannot load {folder}: {_cause(error)}; write it with save_pretrained") from error


def skeleton(folder: Path, kinds: Collection[str]) -> Any:
    """The module without its weights, which takes no time or memory."""
    with reading(folder) as library, import_module("torch").device("meta"):
        if library.PretrainedConfig.get_config_dict(folder, **SAFELY)[0].get("model_type") not in kinds:
            raise InputError(
                f"{folder} holds no language model of type {', '.join(kinds)}; "
                "load any other model in Python, and give df.convert the module and typical inputs"
            )
        return library.AutoModelForCausalLM.from_config(library.AutoConfig.from_pretrained(folder, **SAFELY))


def size_of(module: Any) -> Size:
    layers = (part for part in module.modules() if type(part).__name__ in ("Linear", "Conv1D"))
    return Size(module.num_parameters(), sum(layer.weight.numel() for layer in layers))


def read_vocabulary(folder: Path, tokens: int, start: int) -> TokenizerVocabulary | None:
    """None if the folder has no tokenizer. A model may have more `tokens` than its tokenizer uses."""
    if not any((folder / name).is_file() for name in ("tokenizer.json", "vocab.json", "tokenizer.model")):
        return None
    with reading(folder) as library:
        theirs = library.AutoTokenizer.from_pretrained(folder, **SAFELY)
    if len(theirs) > tokens:
        raise InputError(
            f"the tokenizer in {folder} has {len(theirs):,} tokens and the model {tokens:,}; "
            "save the model with its own tokenizer"
        )
    chat = []
    if theirs.chat_template:
        asked = [{"role": "user", "content": _MESSAGE}]
        chat = theirs.apply_chat_template(asked, tokenize=False, add_generation_prompt=True).split(_MESSAGE)
    plain = theirs.backend_tokenizer
    plain.no_truncation()
    plain.no_padding()
    return TokenizerVocabulary(
        [plain.id_to_token(token) or "" for token in range(tokens)],
        "subwords",
        start,
        start if theirs.eos_token_id is None else theirs.eos_token_id,
        tokenizer=plain.to_str(),
        chat=tuple(chat) * (len(chat) == 2),
    )


def _cause(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
