#!/usr/bin/env python3
"""Export true PyTorch models with seeded weights, for holding xgraph against ONNX Runtime.

usage: export_models.py DIR MODEL:OPSET ...     MODEL: tvvit, hfvit, minilm, resnet18, resnet50
Opsets below 20 use the TorchScript exporter, 20 the dynamo one (weights in an external file).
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


def build(name: str) -> tuple[torch.nn.Module, dict[str, torch.Tensor]]:
    torch.manual_seed(0)
    inputs = {"x": torch.randn(1, 3, 224, 224)}
    if name == "hfvit":
        model = FirstOutput(transformers.ViTForImageClassification(transformers.ViTConfig(num_labels=1000)))
    elif name == "minilm":
        config = transformers.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
        model = FirstOutput(transformers.BertModel(config))
        inputs = {"x": torch.randint(0, 30522, (1, 128)), "mask": (torch.arange(128) < 100).long()[None]}
    else:
        model = getattr(torchvision.models, "vit_b_16" if name == "tvvit" else name)(weights=None)
    with torch.no_grad():
        for weight in model.parameters():
            if weight.min() == weight.max():  # the exporter would fold constant weights away
                weight.add_(0.02 * torch.randn_like(weight))
    # The dynamo exporter's own folding mixes up the biases of convolutions with one input.
    if name.startswith("resnet"):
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
