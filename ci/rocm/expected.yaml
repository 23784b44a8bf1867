# The cases that are known to fail. A listed case that passes, or that fails in another way, fails the run.
#
#   suite     its name
#   gpus      the targets on which it fails; without this, all
#   cases     a regular expression for PROGRAM:CASE
#   prints    a regular expression for what the failure prints, or for the reason that the judge gives
#   cause     library, test or package: whose fault it is; or waiting: it needs something that pumice does not offer
#   evidence  what shows that
