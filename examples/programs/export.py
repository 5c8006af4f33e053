"""Writes classifier.mlir from a PyTorch model, and prints the model's own result.

It needs torch and iree-base-compiler, which bundles torch-mlir's importer and passes.
"""

import subprocess
from pathlib import Path

import torch
from iree.compiler.extras.fx_importer import FxImporter

torch.manual_seed(0)
model = torch.nn.Sequential(
    torch.nn.Linear(4, 8), torch.nn.ReLU(), torch.nn.Linear(8, 3), torch.nn.Softmax(-1)
)

if __name__ == "__main__":
    shapes = ({0: torch.export.Dim("batch")},)
    program = torch.export.export(model, (torch.zeros(2, 4),), dynamic_shapes=shapes)
    importer = FxImporter()
    importer.import_frozen_program(program.run_decompositions({}))
    passes = [
        "--torchdynamo-export-to-torch-backend-pipeline",
        "--torch-backend-to-linalg-on-tensors-backend-pipeline",
    ]
    output = Path(__file__).with_name("classifier.mlir")
    command = ["iree-opt", *passes, "-o", output]
    subprocess.run(command, input=str(importer.module), text=True, check=True)
    print(model(torch.arange(8.0).reshape(2, 4) / 4))
