"""torchvision's AlexNet, which stands in for the paper's Caffe model."""

from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn
from torchvision.models import AlexNet_Weights, alexnet

from analysis.backbones.choice import ALEXNET, SCORES, TIMM, class_names
from analysis.backbones.downloading import downloading
from analysis.backbones.network import Network
from analysis.backbones.preprocessing import Preprocessing
from ingest.errors import Argument

_LAYERS = ("conv1", "conv2", "conv3", "conv4", "conv5", "pool5", "fc6", "fc7")
_LAST_STEPS = (1, 4, 7, 9, 11, 13, 17, 20, 21)  # of each layer, and of the classifier


class AlexNet(Network):
    """AlexNet, with each layer read after its rectifier, as in Caffe."""

    def __init__(self, *, pretrained: bool, classifier: bool) -> None:
        super().__init__()
        published = AlexNet_Weights.IMAGENET1K_V1
        self.model = alexnet()
        if pretrained:
            with downloading(
                ALEXNET,
                f"Fetch {published.url} elsewhere and give it as",
                Argument("weights"),
                f", or choose another network, such as {TIMM}resnet18.a1_in1k.",
            ):
                self.model.load_state_dict(published.get_state_dict(progress=False, check_hash=True))
        self.name, self.preprocessing, self.width, self.cpu_batch = ALEXNET, Preprocessing(), 4096, 32
        self.layers, self.classifier_keys = _LAYERS, ("classifier.6",)
        if classifier:
            self.layers, self.classes = (*_LAYERS, SCORES), class_names(published.meta["categories"])
        else:
            self.model.classifier[6] = nn.Identity()

    def _adapt_to(self, size: int) -> None:
        raise ValueError("its fully connected layers were trained for one size")

    def fit_classifier(self, weights: Mapping[str, Tensor]) -> None:
        if (count := len(weights.get("classifier.6.bias", self.classes))) != len(self.classes):
            self.model.classifier[6], self.classes = nn.Linear(self.width, count), ((),) * count

    def for_extraction(self, device: torch.device) -> Network:
        if device.type == "cpu" and torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
            for index in (1, 4):
                self.model.classifier[index] = _OneDnnLinear(self.model.classifier[index])
        return super().for_extraction(device)

    def outputs(self, images: Tensor, *, early: bool) -> Iterator[tuple[str, Tensor]]:
        steps = [*self.model.features, self.model.avgpool, nn.Flatten(), *self.model.classifier]
        ends = dict(zip(_LAST_STEPS, self.layers, strict=False))
        for index, step in enumerate(steps):
            images = step(images)
            if index in ends:
                yield ends[index], images


class _OneDnnLinear(nn.Module):
    """A linear layer up to twice as quick as torch's default, which wins back what decoding the images costs."""

    def __init__(self, plain: nn.Linear) -> None:
        super().__init__()
        self._weight, self._bias = plain.weight.detach().to_mkldnn(), plain.bias.detach()

    def forward(self, rows: Tensor) -> Tensor:
        return nn.functional.linear(rows.to_mkldnn(), self._weight, self._bias).to_dense()
