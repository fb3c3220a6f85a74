version: 1
name: llama-8b
basis: estimated
source: Llama-3.1-8B on one H100, from the hardware's bandwidth and arithmetic rate.
gpus: 1
maxBatchedTokens: 2048
maxSequences: 256
kvCacheTokens: 430000
step: {baseMs: 6.5, prefillTokenUs: 25, attentionPairNs: 1, sequenceUs: 25, kvTokenNs: 48}
overheadMs: 10
handoverTokenUs: 5
