# The rules also hold where a gauge is the sum over several workers.
groups:
  - name: circuit-breaker
    rules:
      # Not state="open": during an outage, a circuit is half-open whenever a probe is due.
      # A kill switch is someone's choice, and is left to CircuitForced.
      - alert: CircuitOpen
        expr: |
          sum without (state) (circuit_breaker_state{state!="closed"}) > 0
          and ignoring (reason) rate(circuit_breaker_refusals_total{reason="open"}[2m]) > 0
          unless circuit_breaker_forced > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Circuit {{ $labels.circuit }} is refusing calls
      # With keys, as under protectFetch, a dead host opens its key and the circuit stays closed.
      - alert: CriticalCircuitKeyOpen
        expr: |
          circuit_breaker_open_keys > 0
          and circuit_breaker_critical > 0
          and ignoring (reason) rate(circuit_breaker_refusals_total{reason="open"}[2m]) > 0
          unless sum without (state) (circuit_breaker_state{state!="closed"}) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Critical circuit {{ $labels.circuit }} is refusing calls for {{ $value }} keys
      - alert: CircuitFlapping
        expr: increase(circuit_breaker_outages_total[15m]) > 5
        labels: { severity: warning }
        annotations:
          summary: Circuit {{ $labels.circuit }} keeps opening and closing
      - alert: CircuitKeysOpen
        expr: circuit_breaker_open_keys > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Circuit {{ $labels.circuit }} has {{ $value }} open keys
      - alert: CircuitForced
        expr: circuit_breaker_forced > 0
        for: 4h
        labels: { severity: warning }
        annotations:
          summary: Circuit {{ $labels.circuit }} is still forced
      # A job that is paced has calls waiting under its limit, and none refused.
      - alert: CircuitLimited
        expr: |
          circuit_breaker_limited > 0
          unless (
            max_over_time(circuit_breaker_waiting[5m]) > 0
            unless ignoring (reason) rate(circuit_breaker_refusals_total{reason="adaptive"}[5m]) > 0
          )
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The dependency of {{ $labels.circuit }} cannot take all of its calls
      - alert: BulkheadFull
        expr: rate(circuit_breaker_refusals_total{reason="bulkhead"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The bulkhead of {{ $labels.circuit }} is refusing calls
      - alert: CircuitStoreAway
        expr: circuit_breaker_store_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Circuits are not shared, and a kill switch may not reach this instance
