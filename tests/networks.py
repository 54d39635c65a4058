"""Two U-Nets unlike diffusers' and unlike each other, which the engine must speed up without knowing them."""

import math

import torch
from torch import nn
from torch.nn import functional


class Stage(nn.Module):
    """Norms after the convolutions, and the time added after the activation."""

    def __init__(self, inputs: int, outputs: int, kernel: int):
        super().__init__()
        self.first = nn.Sequential(
            nn.Conv2d(inputs, outputs, kernel, padding="same"), nn.BatchNorm2d(outputs), nn.LeakyReLU(0.1, inplace=True)
        )
        self.time = nn.Linear(30, outputs)
        self.second = nn.Sequential(
            nn.Conv2d(outputs, outputs, 3, padding=1, bias=False), nn.GroupNorm(2, outputs), nn.Mish()
        )

    def forward(self, x, time):
        return self.second(self.first(x) + self.time(time)[:, :, None, None])


class Classic(nn.Module):
    """Odd sizes, widths that fill no vector, max pooling and transposed convolutions. It can be scripted."""

    SHAPE = (1, 31, 27)

    def __init__(self):
        super().__init__()
        self.down1, self.down2, self.middle = Stage(1, 22, 5), Stage(22, 46, 3), Stage(46, 90, 3)
        self.norm, self.attention = nn.LayerNorm(90), nn.MultiheadAttention(90, 3, batch_first=True)
        self.grow2, self.up2 = nn.ConvTranspose2d(90, 46, 3, stride=2), Stage(92, 46, 3)
        self.grow1, self.up1 = nn.ConvTranspose2d(46, 22, 2, stride=2), Stage(44, 22, 3)
        self.last = nn.Conv2d(22, 1, 1)

    def forward(self, x, t):
        angles = t[:, None] * torch.exp(-0.5 * torch.arange(15))
        time = torch.zeros(x.shape[0], 30)
        time[:, 0::2] = angles.sin()
        time[:, 1::2] = angles.cos()
        fine = self.down1(x, time)
        coarse = self.down2(functional.max_pool2d(fine, 2), time)
        h = self.middle(functional.max_pool2d(coarse, 2), time)
        tokens = self.norm(h.flatten(2).transpose(1, 2))
        h = h + self.attention(tokens, tokens, tokens, need_weights=False)[0].transpose(1, 2).reshape(h.shape)
        h = self.up2(torch.cat([self.grow2(h), coarse], dim=1), time)
        h = self.grow1(h)
        if h.shape[2] != fine.shape[2]:
            h = functional.pad(h, [0, fine.shape[3] - h.shape[3], 0, fine.shape[2] - h.shape[2]])
        return self.last(self.up1(torch.cat([h, fine], dim=1), time))


def channel_norm(x):
    return (x - x.mean(1, keepdim=True)) * torch.rsqrt(x.var(1, unbiased=False, keepdim=True) + 1e-5)


class Modulated(nn.Module):
    """A norm over each pixel's channels, scaled and shifted by the time, before each convolution."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.time = nn.Linear(64, 2 * outputs)
        self.first, self.second = nn.Conv2d(inputs, outputs, 3, padding=1), nn.Conv2d(outputs, outputs, 3, padding=1)
        self.skip = nn.Conv2d(inputs, outputs, 1) if inputs != outputs else nn.Identity()

    def forward(self, x, time):
        scale, shift = self.time(time)[..., None, None].chunk(2, dim=1)
        h = channel_norm(self.first(functional.gelu(channel_norm(x)))) * (1 + scale) + shift
        return (self.skip(x) + self.second(h * torch.sigmoid(h))) / math.sqrt(2)


class Modern(nn.Module):
    """Scale-shift, pixel unshuffling, average pooling, bilinear upsampling, einsum attention and rare operators."""

    SHAPE = (3, 40, 24)

    def __init__(self):
        super().__init__()
        self.register_buffer("frequencies", torch.randn(32) / 100)
        self.first = nn.Conv2d(3, 40, 7, padding=3, padding_mode="reflect")
        self.shrink = nn.Conv2d(160, 72, 1)
        self.down1, self.down2, self.middle = Modulated(40, 40), Modulated(72, 72), Modulated(72, 120)
        self.depthwise = nn.Conv2d(120, 120, 5, padding=2, groups=120)
        self.dilated = nn.Conv2d(120, 120, 3, padding=2, dilation=2)
        self.qkv, self.mix = nn.Conv2d(120, 180, 1), nn.Conv2d(60, 120, 1)
        self.up2, self.up1 = Modulated(192, 72), Modulated(112, 40)
        self.last = nn.Conv2d(40, 3, 3, padding=1)

    def attend(self, x):
        q, k, v = self.qkv(channel_norm(x)).reshape(x.shape[0], 3, 3, 20, -1).unbind(1)
        weights = (torch.einsum("bhdi,bhdj->bhij", q, k) / math.sqrt(20)).softmax(-1)
        return x + self.mix(torch.einsum("bhij,bhdj->bhdi", weights, v).reshape(x.shape[0], 60, *x.shape[2:]))

    def forward(self, x, t):
        angles = t[:, None] * self.frequencies
        time = torch.cat([angles.sin(), angles.cos()], dim=1)
        fine = self.down1(self.first(x), time)
        coarse = self.down2(self.shrink(functional.pixel_unshuffle(fine, 2)), time)
        h = self.middle(functional.avg_pool2d(coarse, 2), time)
        h = self.attend(h + self.dilated(functional.softsign(torch.roll(self.depthwise(h), 1, dims=3))))
        h = self.up2(torch.cat([functional.interpolate(h, scale_factor=2, mode="bilinear"), coarse], dim=1), time)
        h = self.up1(torch.cat([functional.interpolate(h, size=fine.shape[2:], mode="bilinear"), fine], dim=1), time)
        return self.last(h)


def randomised(network, seed=0):
    """Gives norms, biases and zeroed layers values too, so that mistaking one shows."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for name, tensor in network.state_dict().items():
            if name.endswith("running_var"):
                tensor.uniform_(0.5, 1.5, generator=generator)
            elif tensor.is_floating_point() and (tensor.min() == tensor.max() or name.endswith("bias")):
                tensor.add_(
                    torch.randn(tensor.shape, generator=generator) * (0.1 if tensor.squeeze().dim() < 2 else 0.02)
                )
    return network.eval().requires_grad_(False)
