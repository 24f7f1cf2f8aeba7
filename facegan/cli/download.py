"""facegan download"""

from typing import Annotated

from typer import Option


def download(
    training: Annotated[bool, Option(help="Also fetch the ImageNet weights that the experiments start from.")] = True,
    large: Annotated[bool, Option(help="Also fetch the encoder of the model `large` (88 MB).")] = True,
) -> None:
    """Fetch everything needed to work offline."""
    from facegan.inference.reconstructor import Reconstructor
    from facegan.landmarks import model_files
    from facegan.networks.weights_file import SHIPPED

    print(f"MediaPipe's models: {model_files.model_file(model_files.ATTENTION_HEADS).parent}")
    print(f"The face detector: {model_files.model_file(model_files.YUNET)}")
    for name in SHIPPED if large else SHIPPED[:1]:
        Reconstructor.from_pretrained(name, compiled=True)
    if training:
        from facegan.networks.backbone import imagenet_file

        for backbone in ("mobilenetv3_small_100", "mobilenetv4_conv_small", "resnet50"):
            print(f"ImageNet weights of {backbone}: {imagenet_file(backbone)}")
