# The scales of `kibitz human`. `answers` are in order, each with its other spellings. Each of the
# `figures` is a mean over the answers to one question, which count as the listed values.
# Grades and pairs refuse numbers, since raters count from 0 or from 1, and up or down.

aspects:
  shown: ["comments"]
  answers:
    "1": []
    "2": []
    "3": []
    "4": []
    "5": []
  figures:
    fluency: ["fluency", [1, 2, 3, 4, 5]]
    relevance: ["relevance", [1, 2, 3, 4, 5]]
    correctness: ["correctness", [1, 2, 3, 4, 5]]
    diversity: ["diversity", [1, 2, 3, 4, 5]]
  task: |-
    Each row holds a set of comments. Give the set a whole number from 1 (worst) to
    5 (best) in each of four columns:

      fluency      Do the comments read naturally?
      relevance    Do they fit the video or the post?
      correctness  How sure are you that people wrote them?
      diversity    How much do they differ from one another?

grades:
  shown: ["comment"]
  answers:
    "bad": ["b", "不好", "坏", "壞", "差", "差評", "差评"]
    "normal": ["n", "一般", "中", "中等", "中評", "中评", "普通", "正常"]
    "good": ["g", "优", "优秀", "優", "優秀", "好", "好評", "好评", "很好"]
  figures:
    acceptable: ["grade", [0, 100, 100]]
    bad: ["grade", [100, 0, 0]]
    normal: ["grade", [0, 100, 0]]
    good: ["grade", [0, 0, 100]]
  task: |-
    Each row holds one comment. Write one word in the column "grade":

      bad     (差)    It is ungrammatical, or has nothing to do with the context.
      normal  (一般)  It is grammatical and fits the context.
      good    (好)    It is grammatical, fits, and is interesting and says something too.

pairwise:
  shown: ["comment A", "comment B"]
  answers:
    "A": ["comment a", "left", "左", "左边", "左邊"]
    "B": ["comment b", "right", "右", "右边", "右邊"]
    "tie": ["=", "draw", "equal", "same", "t", "一样", "一樣", "平", "平局", "持平", "相同"]
  figures:
    wins: ["better", [100, 0, 0]]
    losses: ["better", [0, 100, 0]]
    ties: ["better", [0, 0, 100]]
  task: |-
    Each row holds two comments, on sides that were chosen at random. Weigh their grammar,
    how well they fit the context and how interesting they are. In the column "better", write:

      A    if comment A is better
      B    if comment B is better
      tie  (平) if neither is

reading:
  shown: ["comment"]
  answers:
    "no": ["0", "false", "n", "不是", "否"]
    "yes": ["1", "true", "y", "是"]
  figures:
    well formed: ["well formed", [0, 100]]
    fitting: ["fitting", [0, 100]]
  task: |-
    Each row holds one comment. Write yes (是) or no (否) in each of two columns:

      well formed  Could a viewer have typed it, at any moment of any video?
      fitting      Is it well formed, and about this moment? A copy of the context does not fit,
                   even if it is shortened or padded. Nor does a comment so generic that nothing
                   ties it to the moment.
