"""`label` against a real server: python benchmarks/llm_protocol.py

It needs llama.cpp's `llama-server` on the PATH. The server listens on the loopback address with a tiny instruction
model. This checks the protocol, and says nothing of how well any model labels.
"""

import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import gguf
import httpx
from common import ROOT, WORK, aspectkit, read_corpus
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVIEWS = ROOT / "pipeline" / "sample" / "reviews.csv"
DESCRIPTION = '[aspects.taste]\nwords = ["味道"]\n[aspects."服务"]\n[aspects.parking]\ndescription = "停车是否方便"\n'
COUNT = 8


def write_gguf(out: Path) -> None:
    """The model in llama.cpp's format."""
    folder = Path(snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors", "merges.txt"]))
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    writer = gguf.GGUFWriter(out, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary = gguf.BpeVocab(folder)
    tokens = list(vocabulary.all_tokens())
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([token for token, _, _ in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_width = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in load_file(folder / "model.safetensors").items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbours, not a head's two halves
            tensor = tensor.reshape(-1, 2, head_width // 2, tensor.shape[1]).transpose(1, 2).reshape(tensor.shape)
        weights = tensor.half() if tensor.ndim == 2 else tensor.float()
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def server(weights: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = ["llama-server", "--model", weights, "--host", "127.0.0.1", "--port", str(port), "--threads", "1"]
    with (WORK / "llama-server.log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            while not is_ready(port):
                if process.poll() is not None:
                    raise SystemExit(f"llama-server did not start; see {log.name}")
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()


def is_ready(port: int) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    return False


if __name__ == "__main__":
    weights = WORK / "smollm2-135m.gguf"
    WORK.mkdir(parents=True, exist_ok=True)
    if not weights.is_file():
        write_gguf(weights)
    with tempfile.TemporaryDirectory() as folder:
        description = Path(folder, "aspects.toml")
        description.write_text(DESCRIPTION, encoding="utf-8")
        out = Path(folder, "labelled.csv")
        command = ["label", REVIEWS, "--describe", description, "--llm-model", MODEL, "--count", COUNT, "--out", out]
        with server(weights) as url:
            aspectkit(*command, "--llm", url)
        first = out.read_bytes()
        aspectkit(*command, "--llm", url)
        print(f"{len(read_corpus(out))} of {COUNT} replies fit the schema.")
        print(f"A rerun with the server stopped gives the same file: {out.read_bytes() == first}")
