import json
import shlex
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch
from diffusers import DDIMScheduler, DDPMPipeline, DDPMScheduler, UNet2DModel
from diffusers.training_utils import EMAModel

import export
from networks import randomised
from references import SMALL_UNET, diffusers_loop, relative_error

WEIGHTS = "unet/diffusion_pytorch_model.safetensors"
ATTENDING = {"down_block_types": ["AttnDownBlock2D"] * 2, "up_block_types": ["AttnUpBlock2D"] * 2}
CONFIGS = {
    "plain": {},
    "as Ho's": {
        "attention_head_dim": None,
        "downsample_padding": 0,
        "flip_sin_to_cos": False,
        "freq_shift": 1,
        "norm_eps": 1e-2,
    },
    "not square": {
        "sample_size": (12, 20),
        "in_channels": 1,
        "out_channels": 1,
        "center_input_sample": True,
        "dropout": 0.3,
    },
    "deep": {
        "block_out_channels": (16, 24, 40),
        "layers_per_block": 2,
        "down_block_types": ("DownBlock2D", "AttnDownBlock2D", "DownBlock2D"),
        "up_block_types": ("AttnUpBlock2D", "UpBlock2D", "UpBlock2D"),
    },
    "scale and shift": {"resnet_time_scale_shift": "scale_shift", "act_fn": "mish"},
    "attention groups": {
        "resnet_time_scale_shift": "scale_shift",
        "attn_norm_num_groups": 2,
        "mid_block_scale_factor": 1.4,
    },
    "resampling ResNets": {**ATTENDING, "downsample_type": "resnet", "upsample_type": "resnet", "act_fn": "gelu"},
    "resampling ResNets only with attention": {
        "downsample_type": "resnet",
        "upsample_type": "resnet",
        "act_fn": "relu",
    },
    "ResNet block types": {
        "down_block_types": ("ResnetDownsampleBlock2D", "AttnDownBlock2D"),
        "up_block_types": ("ResnetUpsampleBlock2D",) * 2,
    },
    "learned time": {
        "time_embedding_type": "learned",
        "num_train_timesteps": 1000,
        "time_embedding_dim": 20,
        "add_attention": False,
    },
    "Fourier time": {"time_embedding_type": "fourier", "mid_block_type": None, "act_fn": "swish"},
    "odd widths": {"block_out_channels": (15, 21), "norm_num_groups": 3, "attention_head_dim": 4},
    "label table": {"num_class_embeds": 5, "out_channels": 6},
    "label as a timestep": {"class_embed_type": "timestep"},
    "label as a vector": {"class_embed_type": "identity"},
}


def save_unet(folder, config=None, scheduler=None, **options):
    unet = randomised(UNet2DModel(**SMALL_UNET | (config or {})))
    DDPMPipeline(unet, scheduler or DDPMScheduler()).save_pretrained(folder, **options)
    return unet


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def check_one_call(ddim, unet, model, *flags, label=None):
    size = unet.config.sample_size
    x = torch.randn(2, unet.config.in_channels, *((size, size) if isinstance(size, int) else size))
    expected = unet.float()(x, torch.full((2,), 617), label).sample[:, : x.shape[1]]
    assert relative_error(ddim.answer(model, x, 617, *flags), expected) < 1e-4


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_a_folder_and_its_export_agree_with_diffusers_and_run_tuned(ddim, tmp_path, config):
    unet = save_unet(tmp_path / "folder", config)
    label, flags, export_flags = None, [], []
    if config.get("class_embed_type") == "identity":
        label = torch.randn(2, 64)
        np.save(tmp_path / "label.npy", label)
        flags = export_flags = ["--condition", str(tmp_path / "label.npy")]
    elif unet.class_embedding is not None:
        label, flags, export_flags = torch.tensor([4, 1]), ["--class", "4,1"], ["--classes", "5"]
    assert export.main([str(tmp_path / "folder"), str(tmp_path / "m.pt"), *export_flags]) == 0
    for model in ("folder", "m.pt"):
        check_one_call(ddim, unet, model, *flags, label=label)
        assert ddim.json("info", model, *flags)["tuned_share"] > 0.95, ddim.stderr
    check_one_call(ddim, unet, "folder", *flags, "--engine", "libtorch", label=label)


@pytest.mark.parametrize(
    "options",
    [
        {"safe_serialization": False},
        {"max_shard_size": "100KB"},
        {"max_shard_size": "100KB", "safe_serialization": False},
        {"variant": "fp16"},
        {"variant": "ema"},
        {"variant": "my-run", "max_shard_size": "50KB", "safe_serialization": False},
        {"variant": "fp16", "max_shard_size": "50KB"},
    ],
    ids=str,
)
def test_every_form_of_weights(ddim, tmp_path, options):
    unet = randomised(UNet2DModel(**SMALL_UNET))
    DDPMPipeline(unet.half() if "variant" in options else unet, DDPMScheduler()).save_pretrained(
        tmp_path / "m", **options
    )
    assert len(list(tmp_path.glob("m/unet/*-of-*"))) > 1 or "max_shard_size" not in options
    check_one_call(ddim, unet, "m/")
    assert export.main([str(tmp_path / "m"), str(tmp_path / "m.pt")]) == 0
    check_one_call(ddim, unet, "m.pt")


def test_of_several_variants_only_the_average_is_taken_unasked(ddim, tmp_path):
    for variant in ("a", "non_ema"):
        save_unet(tmp_path / "m", variant=variant)
    ddim.refuses("sample", "--model", "m", saying="variants a, non_ema")
    check_one_call(ddim, save_unet(tmp_path / "m", variant="ema"), "m")
    assert "variant ema" in ddim.stderr


def test_a_training_checkpoint_gives_its_averaged_weights(ddim, tmp_path):
    checkpoint, averaged = tmp_path / "run/checkpoint-500", randomised(UNet2DModel(**SMALL_UNET))
    UNet2DModel(**SMALL_UNET).save_pretrained(checkpoint / "unet")
    EMAModel(averaged.parameters(), model_cls=UNet2DModel, model_config=averaged.config).save_pretrained(
        checkpoint / "unet_ema"
    )
    ddim.refuses("sample", "--model", checkpoint, status=2, saying="give --train-steps, --schedule")
    flags = ["--train-steps", "1000", "--schedule", "linear"]
    check_one_call(ddim, averaged, checkpoint, *flags)
    assert "averaged weights" in ddim.stderr
    assert export.main([str(checkpoint), str(tmp_path / "m.pt"), *flags]) == 0
    check_one_call(ddim, averaged, "m.pt")

    save_unet(tmp_path / "run", scheduler=DDPMScheduler(700))
    check_one_call(ddim, averaged, checkpoint / "unet_ema")
    assert ddim.summary["training"]["train_steps"] == 700 and "schedule of its run" in ddim.stderr


def test_the_flat_layout_with_old_attention_names_and_configs_saved_on_windows(ddim, tmp_path):
    unet = randomised(UNet2DModel(**SMALL_UNET))
    unet.save_config(tmp_path / "m")
    DDPMScheduler().save_config(tmp_path / "m")
    for path in (tmp_path / "m").iterdir():
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    weights = unet.state_dict()
    for new, old in {"to_q": "query", "to_k": "key", "to_v": "value", "to_out.0": "proj_attn"}.items():
        weights = {name.replace(new, old): tensor for name, tensor in weights.items()}
    torch.save(weights, tmp_path / "m/diffusion_pytorch_model.bin")
    check_one_call(ddim, unet, "m")


def views_of_one_storage(unet):
    weights = unet.state_dict()
    whole = torch.cat([tensor.transpose(0, -1).flatten() for tensor in weights.values()])
    parts = whole.split([tensor.numel() for tensor in weights.values()])
    pairs = zip(weights.items(), parts, strict=True)
    return {name: part.view(tensor.transpose(0, -1).shape).transpose(0, -1) for (name, tensor), part in pairs}


@pytest.mark.parametrize(
    ("saved", "protocol"),
    [
        (lambda unet: unet.state_dict(), 2),
        (lambda unet: unet.bfloat16().state_dict(), 4),
        (lambda unet: dict(unet.named_parameters()), 5),
        (views_of_one_storage, 2),
    ],
)
def test_weights_from_torch_save(ddim, tmp_path, saved, protocol):
    unet = save_unet(tmp_path / "m")
    (tmp_path / "m" / WEIGHTS).unlink()
    torch.save(saved(unet), (tmp_path / "m" / WEIGHTS).with_suffix(".bin"), pickle_protocol=protocol)
    check_one_call(ddim, unet, "m")


def test_a_damaged_record_of_torch_save_is_refused(ddim, tmp_path):
    unet = save_unet(tmp_path / "m", safe_serialization=False)
    path = (tmp_path / "m" / WEIGHTS).with_suffix(".bin")
    whole, weight = path.read_bytes(), unet.conv_out.weight.numpy().tobytes()
    with zipfile.ZipFile(path) as archive:
        records = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in records.items():
            archive.writestr(name, data[:-4] if data == weight else data)
    ddim.refuses("sample", "--model", "m", saying="shorter than its tensor")
    path.write_bytes(whole.replace(weight, bytes(len(weight))))
    ddim.refuses("sample", "--model", "m", saying="damaged record")


TRAINED_AS = {
    "an offset": {
        "steps_offset": 1,
        "set_alpha_to_one": False,
        "beta_schedule": "scaled_linear",
        "clip_sample_range": 1.5,
    },
    "thresholding": {
        "thresholding": True,
        "sample_max_value": 2.0,
        "dynamic_thresholding_ratio": 0.9,
        "prediction_type": "sample",
    },
    "own betas": {
        "num_train_timesteps": 120,
        "trained_betas": np.linspace(1e-3, 0.05, 120).tolist(),
        "clip_sample": False,
    },
    "zero SNR": {"rescale_betas_zero_snr": True, "prediction_type": "v_prediction", "timestep_spacing": "trailing"},
}


@pytest.mark.parametrize("config", TRAINED_AS.values(), ids=TRAINED_AS)
def test_the_flags_that_info_prints_reproduce_diffusers(ddim, tmp_path, config):
    scheduler = DDIMScheduler(**config)
    unet = save_unet(tmp_path / "m", scheduler=scheduler)
    unet.conv_out.weight *= 0.1  # A random network at full strength would amplify every rounding.
    unet.save_pretrained(tmp_path / "m/unet")
    edit_json(tmp_path / "m/scheduler/scheduler_config.json", _class_name="DDIMScheduler")
    flags = shlex.split(ddim.json("info", "m")["diffusers_flags"][0])
    expected = diffusers_loop(lambda x, t: unet(x, t).sample, scheduler, (3, 8, 8), 2, 50)
    assert export.main([str(tmp_path / "m"), str(tmp_path / "m.pt")]) == 0
    for model in ("m", "m.pt"):
        assert relative_error(ddim.array("--model", model, "--count", 2, *flags), expected) < 1e-3


@pytest.mark.parametrize("kind", ["learned_range", "learned"])
def test_ddpm_uses_a_learned_variance(ddim, tmp_path, kind):
    scheduler = DDPMScheduler(40, variance_type=kind)
    unet = save_unet(tmp_path / "m", {"out_channels": 6}, scheduler)
    unet.conv_out.weight[3:] *= 0.02
    unet.conv_out.bias[3:] = 0.3
    unet.save_pretrained(tmp_path / "m/unet")
    expected = diffusers_loop(lambda x, t: unet(x, t).sample, scheduler, (3, 8, 8), 3, 40)
    found = ddim.array("--model", "m", "--count", 3, "--sampler", "ddpm")
    assert relative_error(found, expected) < 1e-4
    assert np.array_equal(ddim.array("--model", "m", "--count", 1, "--first", 2, "--sampler", "ddpm"), found[2:])


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("unet/config.json", {"act_fn": "tanh"}, '"act_fn" is "tanh", which is not implemented'),
        ("unet/config.json", {"resnet_time_scale_shift": "spatial"}, "resnet_time_scale_shift"),
        ("unet/config.json", {"down_block_types": ["SkipDownBlock2D"] * 2}, "SkipDownBlock2D"),
        ("unet/config.json", {"conv_in_kernel": 5}, "conv_in_kernel"),
        ("unet/config.json", {"layers_per_block": 2}, "lacks the tensor down_blocks.0.resnets.1"),
        ("unet/config.json", {"in_channels": 1}, "conv_in.weight of m has shape 16x3x3x3"),
        ("unet/config.json", {"_class_name": "UNet2DConditionModel"}, "text-to-image"),
        ("unet/config.json", {"_class_name": "UNet1DModel"}, "export.py"),
        ("model_index.json", {"text_encoder": ["transformers", "CLIPTextModel"]}, "text-to-image"),
        ("scheduler/scheduler_config.json", {"beta_schedule": "laplace"}, "laplace"),
        ("scheduler/scheduler_config.json", {"prediction_type": "flow_prediction"}, "flow_prediction"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(ddim, tmp_path, file, changes, message):
    save_unet(tmp_path / "m")
    edit_json(tmp_path / "m" / file, **changes)
    ddim.refuses("sample", "--model", "m", saying=message)


def test_broken_weights(ddim, tmp_path):
    save_unet(tmp_path / "m")
    path = tmp_path / "m" / WEIGHTS
    whole = path.read_bytes()
    stub = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n"
    for content, message in [(whole[:-1], "cut off"), (whole[:100], "cut off"), (b"", "cut off"), (stub, "Git LFS")]:
        path.write_bytes(content)
        ddim.refuses("sample", "--model", "m", saying=message)
    path.unlink()
    ddim.refuses("sample", "--model", "m", saying="has no weights")

    (tmp_path / "outside.safetensors").write_bytes(whole)
    index = path.with_name(path.name + ".index.json")
    index.write_text(json.dumps({"weight_map": {"conv_in.weight": "../../outside.safetensors"}}))
    ddim.refuses("sample", "--model", "m", saying="not in its folder")
    index.unlink()
    torch.save(safetensors.torch.load(whole) | {"code": print}, path.with_suffix(".bin"))
    ddim.refuses("sample", "--model", "m", saying="holds more than tensors")


def test_a_bare_network_needs_its_schedule_and_latents_are_not_pictures(ddim, tmp_path):
    save_unet(tmp_path / "m")
    ddim.refuses("sample", "--model", "m/unet", status=2, saying="give --train-steps, --schedule")
    edit_json(tmp_path / "m/model_index.json", vqvae=["diffusers", "VQModel"])
    ddim.refuses("sample", "--model", "m", status=2, saying="--decoder")
