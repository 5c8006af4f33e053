"""Generates text with distilgpt2 through torch.compile, and checks it against eager mode.

It runs on a GPU if there is one, and else on the simulator, where it takes a few minutes.
The model is downloaded on first use.
"""

import argparse
import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"


def main(prompt: str, tokens: int) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL).to(device)
    inputs = tokenizer(prompt, return_tensors="pt").to(device)

    def generate() -> torch.Tensor:
        settings = {"do_sample": False, "pad_token_id": tokenizer.eos_token_id}
        return model.generate(**inputs, max_new_tokens=tokens, **settings)[0]

    expected = generate()
    # Every op is ours. The simulator is faster if it does not look for races.
    options = {"fallback": False, "checks": False}
    # With dynamic sizes, one graph takes the prompt, and another all the later tokens.
    model.forward = torch.compile(
        model.forward, backend="xdsl_nv", fullgraph=True, dynamic=True, options=options
    )
    found = generate()
    print(tokenizer.decode(found))
    if not torch.equal(found, expected):
        sys.exit(f"But eager mode gives:\n{tokenizer.decode(expected)}")
    print(f"These are eager mode's tokens, on {'the simulator' if device == 'cpu' else 'the GPU'}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="A compiler is")
    parser.add_argument("--tokens", type=int, default=4, help="how many to add (default: 4)")
    main(**vars(parser.parse_args()))
