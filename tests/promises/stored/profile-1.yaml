version: 1
name: stored-sample
basis: estimated
source: Round figures, for testing that the format still opens.
gpus: 2
maxBatchedTokens: 4096
maxSequences: 64
kvCacheTokens: 200000
step: {baseMs: 10.5, prefillTokenUs: 40, attentionPairNs: 2.5, sequenceUs: 50, kvTokenNs: 70}
overheadMs: 12
handoverTokenUs: 5
