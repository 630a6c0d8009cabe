"""A character-level GPT on Python's own help pages, scored by perplexity."""

from pydoc_data.topics import topics

import torch
from torch import nn

STEPS, BLOCK, WIDTH = 200, 24, 48

text = " ".join(topics["specialnames"].split())[:15000]
alphabet = sorted(set(text))
passages = torch.tensor([alphabet.index(character) for character in text]).view(-1, 200)
is_held_out = torch.arange(len(passages)) % 5 > 0
train_text, validation_text = passages[~is_held_out].flatten(), passages[is_held_out].flatten()


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(len(alphabet), WIDTH)
        self.position = nn.Parameter(0.5 * torch.randn(BLOCK, WIDTH))
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, 2, 2 * WIDTH, 0.0, batch_first=True, norm_first=True)
            for _ in range(2)
        )
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, len(alphabet)))

    def forward(self, windows):
        """The loss of each character after a window's first."""
        states = self.embed(windows[:, :-1]) + self.position
        mask = nn.Transformer.generate_square_subsequent_mask(BLOCK)
        for block in self.blocks:
            states = block(states, mask, is_causal=True)
        logits = self.head(states).transpose(1, 2)
        return nn.functional.cross_entropy(logits, windows[:, 1:], reduction="none")


def train():
    model = GPT()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    windows = train_text.unfold(0, BLOCK + 1, 1)
    for step in range(1, STEPS + 1):
        model.train()
        optimizer.zero_grad()
        model(windows[torch.randint(len(windows), (24,))]).mean().backward()
        optimizer.step()
        if step % 40 == 0 or step == STEPS:
            model.eval()
            with torch.no_grad():
                losses = model(validation_text.unfold(0, BLOCK + 1, BLOCK + 1)).mean(1)
            print(step, losses.mean().exp())


if __name__ == "__main__":
    train()
