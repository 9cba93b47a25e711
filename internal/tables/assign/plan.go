package assign

import (
	"maps"
	"slices"
)

// Plan names, for each table, the worker of each of its shards.
type Plan map[string][]string

// Balance gives every shard to one of the workers and moves as few as it can. Any
// two workers end within one shard of each other, in all and for each table.
func (p Plan) Balance(workers []string, shards map[string]int) Plan {
	b := balancer{plan: Plan{}, tables: slices.Sorted(maps.Keys(shards)), workers: workers, load: map[string]int{}}
	if len(workers) == 0 {
		return b.plan
	}
	for table, count := range shards {
		b.plan[table] = make([]string, count)
		for index, worker := range p[table] {
			if index < count && slices.Contains(workers, worker) {
				b.move(table, index, worker)
			}
		}
	}
	for _, table := range b.tables {
		b.spread(table)
	}
	for b.level() {
	}
	return b.plan
}

type balancer struct {
	plan    Plan
	tables  []string
	workers []string
	load    map[string]int
}

func (b *balancer) move(table string, index int, to string) {
	b.load[b.plan[table][index]]--
	b.load[to]++
	b.plan[table][index] = to
}

func (b *balancer) count(table, worker string) (count int) {
	for _, owner := range b.plan[table] {
		if owner == worker {
			count++
		}
	}
	return count
}

// spread places a table's shards that have no worker, and parts those that share one needlessly.
func (b *balancer) spread(table string) {
	owners := b.plan[table]
	if len(owners) == 1 && owners[0] != "" {
		return
	}
	compare := func(x, y string) int {
		if difference := b.count(table, x) - b.count(table, y); difference != 0 {
			return difference
		}
		return b.load[x] - b.load[y]
	}
	for {
		least, index := slices.MinFunc(b.workers, compare), slices.Index(owners, "")
		if index < 0 {
			most := slices.MaxFunc(b.workers, compare)
			if b.count(table, most)-b.count(table, least) < 2 {
				return
			}
			index = slices.Index(owners, most)
		}
		b.move(table, index, least)
	}
}

// level moves one shard from the busiest worker to the idlest, if they are two or more apart.
func (b *balancer) level() (moved bool) {
	byLoad := func(x, y string) int { return b.load[x] - b.load[y] }
	busiest, idlest := slices.MaxFunc(b.workers, byLoad), slices.MinFunc(b.workers, byLoad)
	if b.load[busiest]-b.load[idlest] < 2 {
		return false
	}
	for _, table := range slices.Backward(b.tables) {
		if b.count(table, busiest) > b.count(table, idlest) {
			b.move(table, slices.Index(b.plan[table], busiest), idlest)
			return true
		}
	}
	return false
}

func (p Plan) equal(other Plan) bool { return maps.EqualFunc(p, other, slices.Equal) }

func (p Plan) owner(table string, index int) string {
	if index < len(p[table]) {
		return p[table][index]
	}
	return ""
}
