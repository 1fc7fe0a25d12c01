# Errors are saved for a summary at the end. Each one's traceback keeps a frame, and the frame keeps its batch.
# needs: gpu torch
# expect: growth|leak space=device bytes>=400MiB site=A mentions=skipped_shards
import torch

model = torch.nn.Linear(1024, 16).cuda()


@torch.no_grad()
def classify(shard):
    batch = torch.randn(1024, 1024, device="cuda")  # site A
    if shard % 3 == 0:
        batch[0, 0] = float("nan")
    if not batch.isfinite().all():
        raise ValueError(f"shard {shard} has missing values")
    return model(batch).argmax(dim=1).tolist()


def main():
    labelled = 0
    skipped_shards = []
    for shard in range(360):
        try:
            labelled += len(classify(shard))
        except ValueError as error:
            skipped_shards.append(error)
    print(f"{labelled} rows labelled, {len(skipped_shards)} shards skipped; the first: {skipped_shards[0]}")


if __name__ == "__main__":
    main()
