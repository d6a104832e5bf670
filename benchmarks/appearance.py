"""Which description of somebody's looks knows them again, some seconds later.

Crops are the labelled people of PETS whom nobody overlaps, in every twelfth frame.
"""

import time
from functools import partial

import cv2
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from harness import shared
from people import read_labels
from pixveil.detect.detections import Detections, intersection_area, stacked
from pixveil.detect.people import looks
from pixveil.detect.people.sightings import Observer
from pixveil.detect.tracking.appearance import colour_histograms
from pixveil.detect.tracking.flow import Thumbnail
from pixveil.frame import Region
from pixveil.media.source import open_source

EVERY = 12  # Frames.
APART = 10, 60  # Frames between the two crops of a pair.
FALSE_SHARE = 0.01  # Of the pairs of different people, accepted.


def tracker(thumbnail, box):
    return np.sqrt(colour_histograms(thumbnail, box[None], None)[0]).ravel()


def intel(session, crop):
    return session.run(None, {"inputs:0": cv2.resize(crop, (128, 256))[None].astype("f")})[0][0]


def dinov2(weights, crop):
    """DINOv2's ViT-S/14 on 16 x 8 patches: the class token beside the mean of the others."""

    def linear(x, name):
        return x @ weights[f"{name}.weight"].reshape(-1, x.shape[1]).T + weights[f"{name}.bias"]

    def normed(x, name):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    rgb = np.subtract(cv2.resize(crop, (112, 224))[..., ::-1], (124, 116, 104)) / (58.4, 57.1, 57.4)
    patches = rgb.astype("f").reshape(16, 14, 8, 14, 3).transpose(0, 2, 4, 1, 3).reshape(128, -1)
    places = weights["embeddings.position_embeddings"][0]
    grid = np.dstack([cv2.resize(each, (8, 16)) for each in places[1:].T.reshape(-1, 37, 37)])
    x = linear(patches, "embeddings.patch_embeddings.projection") + grid.reshape(128, -1)
    x = np.vstack([weights["embeddings.cls_token"][0] + places[0], x])
    for layer in (f"encoder.layer.{number}" for number in range(12)):
        y = normed(x, f"{layer}.norm1")
        q, k, v = (
            linear(y, f"{layer}.attention.attention.{part}").reshape(-1, 6, 64).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = q @ k.swapaxes(1, 2) / 8
        shares = np.exp(scores - scores.max(2, keepdims=True))
        y = (shares / shares.sum(2, keepdims=True) @ v).swapaxes(0, 1).reshape(-1, 384)
        x += linear(y, f"{layer}.attention.output.dense") * weights[f"{layer}.layer_scale1.lambda1"]
        y = linear(normed(x, f"{layer}.norm2"), f"{layer}.mlp.fc1")
        y *= (1 + np.tanh(0.7978846 * (y + 0.044715 * y * y * y))) / 2
        x += linear(y, f"{layer}.mlp.fc2") * weights[f"{layer}.layer_scale2.lambda1"]
    x = normed(x, "layernorm")
    return np.concatenate([x[0], x[1:].mean(0)])


def main() -> None:
    one_thread = onnxruntime.SessionOptions()
    one_thread.intra_op_num_threads = 1
    models = {
        f"Intel {number}": partial(
            intel,
            onnxruntime.InferenceSession(
                shared(f"models/person-reidentification-retail-{number}.onnx"), one_thread
            ),
        )
        for number in ("0287", "0288")
    }
    weights = load_file(hf_hub_download("facebook/dinov2-small", "model.safetensors"))
    models["DINOv2-small"] = partial(dinov2, weights)
    names = ["the tracker's histograms", "the histograms that join people", *models]
    vectors, seconds, who = {name: [] for name in names}, dict.fromkeys(names, 0.0), []

    def describe(name, work, *arguments):
        started = time.process_time()
        vectors[name].append(work(*arguments))
        seconds[name] += time.process_time() - started

    labels, observer = read_labels("pets09-s2l1"), Observer()
    for frame in open_source(shared("data/pets09-s2l1/video.avi"), video=True).frames():
        if frame.index % EVERY:
            continue
        image, people = frame.bgr(), labels[frame.index]
        boxes = stacked([*people.values()]).clip(0, (frame.width, frame.height) * 2)
        hidden = [
            Region(*box).clipped(768, 576) for box in np.add(boxes, (-15, -15, 15, 15)).astype(int)
        ]
        clear = np.count_nonzero(intersection_area(boxes, boxes), axis=1) == 1
        found = Detections(boxes[clear], np.ones(clear.sum()), np.zeros(clear.sum(), np.intp))
        started = time.process_time()
        seen = observer.sightings(frame, image, frame.index, hidden, found)
        seconds[names[1]] += time.process_time() - started
        vectors[names[1]] += [looks.unit(look) for _, look in seen]
        thumbnail = Thumbnail(frame, None)
        for person, box in zip(np.array([*people])[clear], boxes[clear], strict=True):
            who.append((frame.index, person))
            describe(names[0], tracker, thumbnail, box)
            for name, model in models.items():
                describe(name, model, image[Region(*box.astype(int)).window])

    frames, people = np.array(who).T
    apart = frames[:, None] - frames
    pairs, same = (apart >= APART[0]) & (apart <= APART[1]), people[:, None] == people
    print(f"{len(who)} crops, {(pairs & same).sum()} pairs of one person\n")
    print(f"| looks | CPU ms a crop | known again at {FALSE_SHARE:.0%} false |\n|---|--:|--:|")
    for name in names:
        unit = np.array(vectors[name]) / np.linalg.norm(vectors[name], axis=1, keepdims=True)
        likeness = unit @ unit.T
        known = likeness[pairs & same] > np.quantile(likeness[pairs & ~same], 1 - FALSE_SHARE)
        print(f"| {name} | {1000 * seconds[name] / len(who):.1f} | {known.mean():.0%} |")


if __name__ == "__main__":
    main()
