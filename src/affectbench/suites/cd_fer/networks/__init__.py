"""The networks of the cross-domain methods: one feature extractor under several heads."""
