"""CORnet-S, as described by Kubilius et al. (2019). Importing this loads torch."""

from torch import Tensor, nn
from torch.nn.functional import max_pool2d, relu

N_PASSES = {"V1": 1, "V2": 2, "V4": 4, "IT": 2, "decoder": 1}
_EXPANSION = 4


def _convolution(n_in: int, n_out: int, size: int = 1, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(n_in, n_out, size, stride, padding=size // 2, bias=False)


class _FirstArea(nn.Module):
    """V1: two convolutions with pooling between, and no recurrence."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = _convolution(3, 64, 7, stride=2)
        self.norm1 = nn.BatchNorm2d(64)
        self.conv2 = _convolution(64, 64, 3)
        self.norm2 = nn.BatchNorm2d(64)
        self.output = nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        x = max_pool2d(relu(self.norm1(self.conv1(x)), True), 3, stride=2, padding=1)
        return self.output(relu(self.norm2(self.conv2(x)), True))


class _RecurrentArea(nn.Module):
    """A bottleneck whose passes share convolutions but not batch norms."""

    def __init__(self, n_in: int, n_out: int, n_passes: int) -> None:
        super().__init__()
        wide = _EXPANSION * n_out
        self.n_passes = n_passes
        self.conv_input = _convolution(n_in, n_out)
        self.skip = _convolution(n_out, n_out, stride=2)
        self.norm_skip = nn.BatchNorm2d(n_out)
        self.conv1 = _convolution(n_out, wide)
        self.conv2 = _convolution(wide, wide, 3)
        self.conv3 = _convolution(wide, n_out)
        for index in range(n_passes):
            for step, width in enumerate([wide, wide, n_out], 1):
                self.add_module(f"norm{step}_{index}", nn.BatchNorm2d(width))
        self.output = nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv_input(x)
        for index in range(self.n_passes):
            norm1, norm2, norm3 = (
                self.get_submodule(f"norm{step}_{index}") for step in (1, 2, 3)
            )
            shortcut = x if index else self.norm_skip(self.skip(x))
            x = relu(norm1(self.conv1(x)), True)
            x = nn.functional.conv2d(
                x, self.conv2.weight, stride=1 if index else 2, padding=1
            )
            x = norm3(self.conv3(relu(norm2(x), True)))
            x = self.output(relu(x + shortcut, True))
        return x


class _Decoder(nn.Module):
    """ImageNet's 1000 logits."""

    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(512, 1000)
        self.output = nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.linear(x.mean(dim=(2, 3))))


class CORnetS(nn.Sequential):
    """The network, named as in its checkpoint; an area's ``output`` sees each pass."""

    def __init__(self) -> None:
        super().__init__()
        self.V1 = _FirstArea()
        self.V2 = _RecurrentArea(64, 128, N_PASSES["V2"])
        self.V4 = _RecurrentArea(128, 256, N_PASSES["V4"])
        self.IT = _RecurrentArea(256, 512, N_PASSES["IT"])
        self.decoder = _Decoder()
