"""`mmtlb` and `gfslt-vlp`, on a small mBART that has a real multilingual vocabulary."""

import json
import shutil
from itertools import pairwise

import numpy as np
import pytest
import torch

import isharah
from isharah.core.errors import InputError
from isharah.core.records import Sentence
from isharah.models.base import PackedFrames
from isharah.models.preset import Dimensions
from isharah.models.registry import PRESETS
from isharah.models.tokenisers.subwords import SubwordTokeniser
from isharah.models.translation import gfslt, mmtlb
from isharah.models.translation.language_model import load_pruned
from isharah.models.video.s3d import S3D
from isharah.runs.tensors import read_tensors
from isharah.training.trainer import Trainer

TEXTS = {"A B": "انا احب البحر", "B A": "هل انت مدرس", "A": "ذهب اخي"}
TINY = {"image_size": 32, "pretrained": "none", "longest": 8, "beam": 2, "batch_clips": 3, "accumulate": 1}
SIZES = {"mmtlb": {"head_width": 16, "text_rate": 1e-3}, "gfslt-vlp": {"width": 32, "depth": 1}}


def downloaded(load, name):
    try:
        return load(name)
    except OSError:
        pytest.skip(f"needs {name} from the Hugging Face hub")


@pytest.fixture(scope="module")
def mbart(tmp_path_factory):
    """mBART's tokeniser class and language tags, over XLM-R's 250,000 tokens, which are mBART's own."""
    from transformers import AutoTokenizer, MBartConfig, MBartForConditionalGeneration, MBartTokenizer

    saved = json.loads(
        downloaded(AutoTokenizer.from_pretrained, "FacebookAI/xlm-roberta-base").backend_tokenizer.to_str()
    )
    tokenizer = MBartTokenizer(vocab=[tuple(each) for each in saved["model"]["vocab"][:-1]])
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    sides = {f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()}
    torch.manual_seed(0)
    model = MBartForConditionalGeneration(
        MBartConfig(vocab_size=len(tokenizer), d_model=32, scale_embedding=True, **sides)
    )
    folder = tmp_path_factory.mktemp("mbart")
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def tokeniser(mbart):
    return learn(mbart, TEXTS.values(), "ar")


@pytest.fixture(scope="module")
def videos(tmp_path_factory, encode, write_table):
    folder, rng, rows = tmp_path_factory.mktemp("videos"), np.random.default_rng(0), []
    for at in range(9):
        gloss = list(TEXTS)[at % 3]
        encode(folder / f"{at}.mp4", rng.integers(256, size=(14 + at, 48, 48, 3), dtype=np.uint8))
        split, text = ("train", TEXTS[gloss]) if at < 6 else ("dev", "مستشفى الجامعه")
        rows.append({"id": at, "gloss": gloss, "text": text, "video": f"{at}.mp4", "split": split})
    return isharah.import_dataset(write_table(folder, rows), folder / "dataset", language="ar")


def learn(name, texts, code):
    settings = mmtlb.SETTINGS.with_changes({"language_model": name})
    return SubwordTokeniser.learn([Sentence((), text) for text in texts], settings, code)


def test_full_size_gfslt_has_the_releases_parameters(cli):
    assert cli("models", "--json").json["gfslt-vlp"]["parameters"] == 115_412_544
    with torch.device("meta"):
        encoder = (
            PRESETS["mmtlb"].build(mmtlb.SETTINGS, Dimensions(["A"], None, SubwordTokeniser.placeholder())).encoder
        )
    counts = [sum(weight.numel() for weight in each) for each in (encoder.parameters(), encoder.trained())]
    assert counts == [4_734_272, 4_734_272 - 38_336]


def test_pruning_leaves_any_word_spellable(tokeniser):
    assert len(tokeniser.rows) < 2_000
    assert [tokeniser.tokens[at] for at in tokeniser.start] == ["ar_AR"]
    for text in ("مستشفى الجامعة يفتح أبوابه، 24 ساعة؟", "ضغط ظهيرة COVID"):
        assert tokeniser.decode(tokeniser.encode(text)) == text


def test_an_unknown_language_is_an_error_that_lists_the_tags(mbart):
    with pytest.raises(InputError, match=r"needs the text's language.*ar_AR"):
        learn(mbart, ["x"], None)
    with pytest.raises(InputError, match="Can't load the language model"):
        learn("/no/such/folder", ["x"], "ar")


def test_pruned_t5_gives_the_whole_models_logits():
    from transformers import AutoModelForSeq2SeqLM

    whole = downloaded(AutoModelForSeq2SeqLM.from_pretrained, name := "google-t5/t5-small").eval()
    source, target = "translate English to German: The house is small.", "Das Haus ist klein."
    tokeniser = learn(name, [source, target], "de")
    pruned = load_pruned(name, tokeniser)[0].eval()
    ids = (
        torch.tensor([[*tokeniser.encode(source), tokeniser.end]]),
        torch.tensor([tokeniser.start + tokeniser.encode(target)]),
    )
    rows = torch.tensor(tokeniser.rows)
    with torch.no_grad():
        ours = pruned(ids[0], decoder_input_ids=ids[1]).logits
        torch.testing.assert_close(ours, whole(rows[ids[0]], decoder_input_ids=rows[ids[1]]).logits[..., rows])
    assert tokeniser.decode(ours[0].argmax(1).tolist()) == target
    with pytest.raises(InputError, match="can't spell"):
        learn(name, TEXTS.values(), "ar")


def test_clips_of_one_sentence_are_not_each_others_negatives():
    texts = torch.tensor([[1.0, 0], [1, 0], [0, 1]])
    same, scale = texts @ texts.T > 0, torch.tensor(10.0).log()
    assert gfslt.contrastive_loss(texts, texts, same, scale) == pytest.approx(0, abs=1e-6)
    assert gfslt.contrastive_loss(texts, texts, torch.eye(3) > 0, scale) > 0.4


@pytest.mark.parametrize("name", SIZES)
def test_a_clip_does_not_depend_on_its_batch(name, tokeniser):
    settings = PRESETS[name].settings(None).with_changes(TINY | SIZES[name])
    network = PRESETS[name].build(settings, Dimensions(["A", "B"], None, tokeniser)).eval()
    pixels = torch.randint(256, (31, 32, 32, 3), dtype=torch.uint8)
    with torch.no_grad():
        together = network(PackedFrames(pixels, torch.arange(31)), torch.tensor([22, 9]))
        alone = network(PackedFrames(pixels[22:], torch.arange(9)), torch.tensor([9]))
    assert together.steps.tolist() == [network.steps(22), network.steps(9)]
    torch.testing.assert_close(together.states[1, : network.steps(9)], alone.states[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", SIZES)
def test_all_stages_run_and_a_run_stopped_in_each_ends_the_same(name, mbart, videos, tmp_path, monkeypatch):
    options = {"model": name, "epochs": 4, "settings": TINY | SIZES[name] | {"language_model": mbart}}
    starts, step = {}, Trainer.step

    def watched(self, batches):
        if self.stage.name not in starts:
            starts[self.stage.name] = {key: each.clone() for key, each in self.model.network.state_dict().items()}
            if stopping:
                self._stop.set()
        return step(self, batches)

    monkeypatch.setattr(Trainer, "step", watched)
    stopping = False
    model = isharah.train(videos, tmp_path / "whole", **options)
    stages = list(starts.values())
    assert list(starts) == [stage.name for stage in model.settings.stages()]
    if name == "mmtlb":  # the head is trained, kept through the text stage, and trained further
        heads = [each["head.narrow.0.weight"] for each in (*stages, model.network.state_dict())]
        assert [torch.equal(a, b) for a, b in pairwise(heads)] == [False, True, False]
    else:
        assert not torch.equal(*(each["stack.convs.0.weight"] for each in stages))
        assert model.vocabulary == []
    assert "▁الجامعه" not in model.network.tokeniser.tokens  # only dev has it

    starts.clear()
    stopping = True
    for _ in stages:
        with pytest.raises(KeyboardInterrupt):
            isharah.train(videos, tmp_path / "stopped", **options)
    resumed = isharah.train(videos, tmp_path / "stopped", **options)
    torch.testing.assert_close(*(read_tensors(each.run.weights_file) for each in (model, resumed)), atol=0, rtol=0)
    assert isinstance(resumed.predict(videos.samples["0"].video.path).text, str)
    assert (isharah.evaluate(resumed, videos, split="dev").wer is None) == (name == "gfslt-vlp")


@pytest.mark.parametrize("name", SIZES)
def test_two_processes_keep_equal_weights_through_the_stages(name, mbart, videos, tmp_path, launch):
    settings = [f"--set={key}={value}" for key, value in (TINY | SIZES[name] | {"language_model": mbart}).items()]
    done = launch("train", videos.path, tmp_path / "run", "--model", name, "--epochs", 4, *settings)
    assert done.returncode == 0, done.stderr
    weights = [name for name, _ in isharah.load_model(tmp_path / "run").network.named_parameters()]
    first, second = (read_tensors(tmp_path / f"run.{rank}") for rank in (0, 1))
    assert [name for name in weights if not torch.equal(first[name], second[name])] == []


def test_damaged_pretrained_files_are_input_errors(mbart, tokeniser, tmp_path):
    folder = shutil.copytree(mbart, tmp_path / "mbart")
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"(?s)Can't load the language model.*--set language_model="):
        load_pruned(str(folder), tokeniser)
    encoder = S3D(mmtlb.SETTINGS)
    with pytest.raises(InputError, match=r"^\S+ is not a PyTorch or safetensors file"):
        encoder.load_pretrained(str(folder / "model.safetensors"))
    for source in (f"{mbart}/model.safetensors", str(tmp_path / "absent.pt")):
        with pytest.raises(InputError, match=r"(?s)as torchvision's S3D weights.*--set pretrained=FILE"):
            encoder.load_pretrained(source)
