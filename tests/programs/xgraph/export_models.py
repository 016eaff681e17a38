#!/usr/bin/env python3
"""Export true PyTorch models with seeded weights, for holding xgraph against ONNX Runtime.

usage: export_models.py DIR MODEL:OPSET ...     MODEL: tvvit, hfvit, minilm, unet, gpt2, llama, t5, whisper,
                                                or the name of one of torchvision's classifiers
Opsets below 20 use the TorchScript exporter, later ones the dynamo one (weights in an external file).
Writes DIR/MODEL_OPSET/{model.onnx, one .npy per input, expected.npy}.
Needs torch, torchvision, transformers, onnx and onnxscript.
"""

import sys
from pathlib import Path

import numpy as np
import torch
import torchvision
import transformers
from torch.fx.experimental.optimization import fuse


class FirstOutput(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        return (self.model(x) if mask is None else self.model(x, attention_mask=mask))[0]


class Logits(torch.nn.Module):
    """A language model with no cache, whose inputs go by the given names."""

    def __init__(self, model: torch.nn.Module, *names: str) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.names, (x, y), strict=True)), use_cache=False)[0]


class UNet(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = torch.nn.ModuleList(
            torch.nn.Sequential(torch.nn.Conv2d(a, b, 3, padding=1), torch.nn.GroupNorm(8, b), torch.nn.SiLU())
            for a, b in ((3, 32), (32, 64), (64, 128), (128, 64), (96, 32))
        )
        self.up, self.out = torch.nn.ConvTranspose2d(128, 64, 2, 2), torch.nn.Conv2d(32, 1, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        functional = torch.nn.functional
        fine = self.blocks[0](x)
        middle = self.blocks[1](functional.max_pool2d(fine, 2))
        coarse = self.blocks[2](functional.avg_pool2d(middle, 2))
        middle = self.blocks[3](torch.cat([self.up(coarse), middle], 1))
        middle = functional.interpolate(middle, scale_factor=2, mode="bilinear")
        return self.out(self.blocks[4](torch.cat([middle, fine], 1))).sigmoid()


def language_model(name: str) -> tuple[torch.nn.Module, dict[str, torch.Tensor]]:
    tokens, mask = torch.randint(3, 4000, (1, 128)), torch.ones(1, 128, dtype=torch.long)
    if name == "gpt2":
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=4000, n_layer=4))
    elif name == "llama":
        model = transformers.LlamaForCausalLM(
            transformers.LlamaConfig(
                vocab_size=4000,
                hidden_size=576,
                intermediate_size=1536,
                num_hidden_layers=6,
                num_attention_heads=9,
                num_key_value_heads=3,
            )
        )
    elif name == "t5":
        model = transformers.T5ForConditionalGeneration(transformers.T5Config(vocab_size=4000, num_layers=3))
        return Logits(model, "input_ids", "decoder_input_ids"), {"x": tokens, "y": tokens[:, :32].clone()}
    else:
        model = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig(max_source_positions=250))
        return Logits(model, "input_features", "decoder_input_ids"), {"x": torch.randn(1, 80, 500), "y": tokens[:, :16]}
    return Logits(model, "input_ids", "attention_mask"), {"x": tokens, "y": mask}


def build(name: str) -> tuple[torch.nn.Module, dict[str, torch.Tensor]]:
    torch.manual_seed(0)
    inputs = {"x": torch.randn(1, 3, 224, 224)}
    if name == "hfvit":
        model = FirstOutput(transformers.ViTForImageClassification(transformers.ViTConfig(num_labels=1000)))
    elif name == "minilm":
        config = transformers.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
        model = FirstOutput(transformers.BertModel(config))
        inputs = {"x": torch.randint(0, 30522, (1, 128)), "mask": (torch.arange(128) < 100).long()[None]}
    elif name in ("gpt2", "llama", "t5", "whisper"):
        model, inputs = language_model(name)
    elif name == "unet":
        model = UNet()
    else:
        model = getattr(torchvision.models, "vit_b_16" if name == "tvvit" else name)(weights=None)
    with torch.no_grad():
        for weight in model.parameters():
            if weight.min() == weight.max():  # the exporter would fold constant weights away
                weight.add_(0.02 * torch.randn_like(weight))
        norms = [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)]
        if norms and not name.startswith("resnet"):  # with no statistics, the input would hardly reach the output
            for norm in norms:
                norm.momentum = 1.0
            model.train()(torch.randn(4, 3, 224, 224))
    if name.startswith(
        "resnet"
    ):  # the dynamo exporter's own folding mixes up the biases of convolutions with one input
        model = fuse(model.eval())
    return model.eval(), inputs


def main() -> None:
    torch.backends.mha.set_fastpath_enabled(False)
    for spec in sys.argv[2:]:
        name, opset = spec.split(":")
        folder = Path(sys.argv[1]) / f"{name}_{opset}"
        folder.mkdir(parents=True, exist_ok=True)
        model, inputs = build(name)
        with torch.no_grad():
            torch.onnx.export(
                model,
                tuple(inputs.values()),
                folder / "model.onnx",
                input_names=list(inputs),
                opset_version=int(opset),
                dynamo=int(opset) >= 20,
            )
            np.save(folder / "expected.npy", model(*inputs.values()).numpy())
        for key, value in inputs.items():
            np.save(folder / f"{key}.npy", value.numpy())


if __name__ == "__main__":
    main()
