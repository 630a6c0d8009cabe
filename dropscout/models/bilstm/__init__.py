"""The BiLSTM with intra- and inter-attention of Gajbhiye et al. (2018)."""
