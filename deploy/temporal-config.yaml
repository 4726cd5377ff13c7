# Temporal's dynamic configuration, as in the local stack.

# By default no timer fires sooner than a second after it is set.
history.timerProcessorMaxTimeShift:
  - value: 10ms
# The default of 20 a second makes each step of a busy workflow wait 50 ms.
history.transferProcessorMaxPollRPS:
  - value: 500
history.timerProcessorMaxPollRPS:
  - value: 500
# With the default four, a task may wait in a partition that no worker is polling.
matching.numTaskqueueReadPartitions:
  - value: 1
matching.numTaskqueueWritePartitions:
  - value: 1
frontend.enableServerVersionCheck:
  - value: false
