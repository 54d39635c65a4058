"""Train a small classifier on 28x28 IDX images, and save its features as TorchScript for `ddim eval`.

    train_classifier.py --data DIR --out mnist.pt

DIR holds the train and t10k files of MNIST or Fashion-MNIST.
"""

import argparse
from pathlib import Path

import torch
from torch import nn

from exporting import archive, tracing
from train import read_images

EPOCHS, BATCH, FEATURES = 2, 128, 128


def make_features() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.MaxPool2d(2), nn.SiLU()),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.MaxPool2d(2), nn.SiLU()),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, FEATURES), nn.SiLU()),
    )


def train(classifier: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> None:
    batches = [rows for _ in range(EPOCHS) for rows in torch.randperm(len(images)).split(BATCH)]
    optimizer = torch.optim.AdamW(classifier.parameters())
    rates = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=len(batches))
    for rows in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(classifier(images[rows]), labels[rows]).backward()
        optimizer.step()
        rates.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists; choose another --out")
    torch.manual_seed(0)
    features = make_features()
    classifier = nn.Sequential(features, nn.Linear(FEATURES, 10)).to(memory_format=torch.channels_last)
    train(classifier, *read_images(arguments.data, "train"))
    images, labels = read_images(arguments.data, "t10k")
    with torch.no_grad():
        guesses = torch.cat([classifier(part).argmax(1) for part in images.split(BATCH)])
    print(f"test accuracy {(guesses == labels).float().mean():.2%}")
    archive.save(tracing.checked_script(features.eval(), lambda batch: (images[:batch],)), None, arguments.out)


if __name__ == "__main__":
    main()
