import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from affectbench.core.image_spec import ImageSpec
from affectbench.preprocess.images import resized, resized_batch

SIZES = st.tuples(st.integers(2, 110), st.integers(2, 110))


@settings(max_examples=100)
@given(
    SIZES,
    SIZES,
    st.integers(1, 70),
    st.sampled_from(["rgb", "bgr", "gray", "gray3"]),
    st.sampled_from(["nearest", "bilinear", "bicubic", "lanczos", "box"]),
)
def test_a_batch_gets_the_bytes_that_each_image_gets_alone(before, after, count, color, resize):
    images = np.random.default_rng(0).integers(0, 256, (count, *before, 3), np.uint8)
    spec = ImageSpec(after, color, resize=resize)
    alone = [resized(image, spec) for image in images]
    np.testing.assert_array_equal(resized_batch(images, spec), alone)
