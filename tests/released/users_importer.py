"""A model that imports its neighbours, one of them only when it trains."""

from users_models import NearestMean


class Importer(NearestMean):
    def fit(self, train, validation, adapt, context):
        import users_config

        super().fit(train, validation, adapt, context)
        self.means += users_config.SHIFT / 100
