version: 1
name: small-gpu
basis: estimated
source: >-
  An 8B model on a 24 GB GPU with slow memory. Nothing here is measured. It exists because a million of the
  requests of m-large or m-small in a day fill no more than about two units of any shipped profile.
gpus: 1
maxBatchedTokens: 2048
maxSequences: 32
kvCacheTokens: 45000
step: {baseMs: 50, prefillTokenUs: 140, attentionPairNs: 5, sequenceUs: 300, kvTokenNs: 400}
overheadMs: 15
