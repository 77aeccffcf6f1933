name: triage
description: Of five tickets one raises, one is filtered, one is exhausted, and one is split in two.
version: "1"
defaults: {json_mode: true, granularity: Record, run_mode: online, model_vendor: agac-provider, model_name: mock}
actions:
  - name: clean
    intent: Tidy the text
    kind: tool
    impl: tidy
    schema: {text: string, is_spam: boolean}
    context_scope: {observe: [source.text]}
  - name: classify
    intent: Name the topic
    dependencies: [clean]
    guard: {condition: "clean.is_spam == false", on_false: filter}
    prompt: "Name the topic of: {{ clean.text }}"
    schema: {topic: string}
    context_scope: {observe: [clean.text]}
  - name: measure
    intent: Count the words
    dependencies: [clean]
    guard: {condition: "clean.is_spam == false", on_false: filter}
    kind: tool
    impl: count_words
    schema: {words: integer}
    context_scope: {observe: [clean.text]}
  - name: split
    intent: One record for each question
    dependencies: [classify, measure]
    kind: tool
    impl: split_questions
    schema: {question: string}
    context_scope: {observe: [clean.text, classify.topic, measure.words]}
  - name: answer
    intent: Answer one question
    dependencies: [split]
    prompt: "Answer this: {{ split.question }}"
    schema: {reply: string}
    retry: {max_attempts: 1}
    context_scope: {observe: [split.question]}
  - name: digest
    intent: Merge the answers
    dependencies: [answer]
    kind: tool
    impl: merge_answers
    granularity: File
    schema: {answers: integer}
    context_scope: {observe: [answer.reply]}
