"""A ready model."""


class RedIsAngry:
    classes = ("anger", "happiness")
    files = ()

    def predict(self, samples):
        colours = [sample.image.mean(axis=(0, 1)) for sample in samples]
        return ["anger" if red > green else "happiness" for red, green, _ in colours]
