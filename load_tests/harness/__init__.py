"""What the benchmarks share: corpora, clients, meters and Markdown. Linux only."""
