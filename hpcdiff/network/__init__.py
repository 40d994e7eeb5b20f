"""The hidden network, inferred from cascades as a sparse asynchronous independent cascade."""
