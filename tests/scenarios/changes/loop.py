"""A plain training loop; or with the argument `lightning`, the same under Lightning."""

import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint  # noqa: F401
from torch.utils.data import DataLoader


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(512, 2048), nn.Linear(2048, 512)

    def forward(self, hidden):
        return hidden + self.down(nn.functional.gelu(self.up(hidden)))


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(Block() for _ in range(6))

    def forward(self, hidden):
        for block in self.blocks:
            hidden = block(hidden)
        return hidden


def optimizer_for(model):
    return torch.optim.AdamW(model.parameters())


longer = 16 if "pairs" in sys.argv else 1
data = torch.zeros(128 // longer, 4 if "short" in sys.argv else 256 * longer, 512)
loader = DataLoader(data, batch_size=32 // longer)
model = Network()
if "lightning" in sys.argv:
    import lightning

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = model

        def training_step(self, batch):
            return self.model(batch).square().mean()

        def configure_optimizers(self):
            return optimizer_for(self)

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    lightning.Trainer(max_epochs=1, devices=1, **quiet).fit(Task(), loader)
else:
    optimizer = optimizer_for(model.cuda())
    for batch in loader:
        loss = model(batch.cuda()).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    if "evaluates" in sys.argv:
        model.eval()
        result = model(torch.zeros(128, 256, 512, device="cuda"))
