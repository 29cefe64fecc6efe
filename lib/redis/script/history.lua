-- The fleet's history, in a capped stream.

function operations.record(op)
  redis.call('XADD', HISTORY, 'MAXLEN', op.limit, '*', 'item', op.text)
end
