package queue

import "context"

// MostHeld bounds the unfinished batches of a writer that has very many queues.
const MostHeld = 16 << 20

// Lanes are the unfinished batches of one writer, which has a lane of type L for each queue.
type Lanes[L any] struct {
	All []L
	// Held is the size of all those batches.
	Held int
	// Finish hands on the batch of one lane, if it has any, and takes it off Held.
	Finish func(L) error
	// Seal ends the epoch, after every lane is finished.
	Seal func([]L) (receipt []byte, err error)
}

// EndWrite follows each Write. Only a writer that spools may keep batches for later.
func (l *Lanes[L]) EndWrite(spools bool) error {
	if spools && l.Held <= MostHeld {
		return nil
	}
	return l.finishAll()
}

// Prepare implements sdk.Writer.
func (l *Lanes[L]) Prepare(context.Context) ([]byte, error) {
	if err := l.finishAll(); err != nil {
		return nil, err
	}
	return l.Seal(l.All)
}

func (l *Lanes[L]) finishAll() error {
	for _, lane := range l.All {
		if err := l.Finish(lane); err != nil {
			return err
		}
	}
	return nil
}
