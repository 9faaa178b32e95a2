package flow

// Slot is where one stage keeps its state in every exchange.
type Slot int

type resetter interface{ Reset() }

// State gives a stage's state for this request. It is made once for each Exchange, and Reset between requests.
func State[T any, P interface {
	*T
	resetter
}](x *Exchange, slot Slot) P {
	for int(slot) >= len(x.states) {
		x.states = append(x.states, nil)
	}
	if x.states[slot] == nil {
		x.states[slot] = P(new(T))
	}
	return x.states[slot].(P)
}
