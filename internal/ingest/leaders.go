package ingest

import "fmt"

// leaderNote keeps, for a partition, a leader epoch no older than its last committed record's, and the head's
// epoch in which that holds. It lets a shard notice a truncation that happened while nobody was reading.
const leaderNote = "leader.%d"

func (a *attempt) loadLeaderEpochs() {
	a.leaderEpochs = map[int32]int32{}
	for partition := range a.next {
		var headEpoch int64
		var leaderEpoch int32
		_, err := fmt.Sscan(a.head.Notes[fmt.Sprintf(leaderNote, partition)], &headEpoch, &leaderEpoch)
		if err == nil && headEpoch == a.head.Epoch {
			a.leaderEpochs[partition] = leaderEpoch
		}
	}
}

func (a *attempt) noteLeaderEpoch(partition, epoch int32) {
	if noted, known := a.leaderEpochs[partition]; !known || noted != epoch {
		a.leaderEpochs[partition] = epoch
		a.draft.commit.Notes[fmt.Sprintf(leaderNote, partition)] = fmt.Sprint(a.head.Epoch, epoch)
	}
}
