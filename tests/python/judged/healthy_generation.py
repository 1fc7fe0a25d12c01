# Generation, a token at a time. The key/value cache grows with every token, and is dropped after each prompt.
# needs: gpu torch
import torch
from torch import nn

WIDTH, HEADS, SAMPLES = 1024, 16, 32


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)

    def forward(self, x, past):
        query, key, value = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        if past:
            key, value = torch.cat([past[0], key], dim=2), torch.cat([past[1], value], dim=2)
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=not past)
        return x + mixed.transpose(1, 2).flatten(2), (key, value)


@torch.inference_mode()
def generate(prompt, count):
    cache = [None] * len(layers)
    tokens, text = prompt.expand(SAMPLES, -1), []
    for _ in range(count):
        x = embedding(tokens)
        for index, layer in enumerate(layers):
            x, cache[index] = layer(x, cache[index])
        tokens = head(x[:, -1:]).argmax(dim=-1)
        text.append(tokens[0].item())
    return text


embedding = nn.Embedding(1000, WIDTH).cuda()
layers = nn.ModuleList(Attention() for _ in range(4)).cuda()
head = nn.Linear(WIDTH, 1000).cuda()
for prompt_length, new_tokens in [(12, 150), (40, 110), (8, 200), (25, 130), (30, 170)]:
    print(generate(torch.randint(1000, (prompt_length,), device="cuda"), new_tokens)[-5:])
