"""A pretrained ResNet-18 says what is in a photograph, in DOOM. Needs the hf extra.

python examples/photograph.py PHOTO [OTHER PHOTOS ...]

Random crops of all the photographs are the calibration data, and the first is classified. The integer
net is saved as resnet18.npz.
"""

import sys

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torch import nn

import doomformer as df

SIDE, CROPS = 224, 48


class Block(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        stride = after // before
        self.conv1, self.bn1 = nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after)
        self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after)
        shortcut = nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)
        self.downsample = nn.Sequential(*shortcut if stride > 1 else ())

    def forward(self, x):
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


def resnet18():
    """The module that `timm.create_model("resnet18.a1_in1k", pretrained=True)` gives."""
    model = nn.Sequential()
    model.conv1, model.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
    model.relu, model.maxpool = nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    for number, (before, after) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        model.add_module(f"layer{number}", nn.Sequential(Block(before, after), Block(after, after)))
    model.pool, model.flatten, model.fc = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)
    model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    return model.eval()


def pixels(picture):
    square = np.asarray(ImageOps.fit(picture.convert("RGB"), (SIDE, SIDE))) / 255
    return ((square - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1).astype(np.float32)


def crop(picture, rng):
    side = min(picture.size) * rng.uniform(0.5, 1)
    left, top = rng.uniform(0, np.subtract(picture.size, side))
    return pixels(picture.crop((left, top, left + side, top + side)))


if __name__ == "__main__":
    photos, rng = [Image.open(path) for path in sys.argv[1:]] or sys.exit(__doc__), np.random.default_rng(0)
    model, x = resnet18(), pixels(photos[0])
    calibration = np.array([crop(photos[n % len(photos)], rng) for n in range(CROPS)])
    net = df.convert(model, calibration, task="classify", tolerance=0.2)
    net.save("resnet18.npz")
    with df.compile(net) as brain:
        print("ImageNet class in DOOM:", brain(net.encode(x, clip=True)).argmax())
    print("and in floats:", model(torch.from_numpy(x[None])).argmax().item())
