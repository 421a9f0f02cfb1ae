from safeeval_daemon.engine.runner.commits import FULL, CommitQueue


async def test_a_burst_is_committed_in_order_in_small_batches_and_no_post_is_split():
    commits = CommitQueue()
    posts = [[number] for number in range(FULL + 1)] + [["together"] * (2 * FULL), ["last"]]
    promised = [commits.post(drafts) for drafts in posts]
    taken = []
    while not commits.is_empty:
        taken.append(await commits.take(None))
    assert [len(batch.drafts) for batch in taken] == [FULL, 1 + 2 * FULL, 1]
    assert [draft for batch in taken for draft in batch.drafts] == [draft for each in posts for draft in each]
    assert all(drafts[0] in batch.drafts for drafts, batch in zip(posts, promised, strict=True))
