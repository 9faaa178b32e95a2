package analysis

import (
	"math"

	"gatebench/bench/scenario"
)

// Demand is a load to provide for.
type Demand struct {
	Rate float64
	// Headroom is the share of each resource to keep free, and Spare the nodes that may be lost.
	Headroom float64
	Spare    int
	NodeCPUs int
}

// Sizing is what one gateway needs for a Demand. A figure that cannot be worked out is NaN.
type Sizing struct {
	Gateway string
	Params  scenario.Params
	// Basis is the point that it is worked out from, or nil if the gateway carried no rate.
	Basis *Point
	// Workers and VCPUs are for the whole load, before spares. Nodes includes the spares.
	Workers, VCPUs, Nodes, WorkersPerNode, MemoryPerNode float64
	// Extrapolated means that a node would take more than the basis did.
	Extrapolated bool
}

// kernelStack is what Linux keeps for each thread on amd64 and arm64, and no process figure shows.
const kernelStack = 16 << 10

// KernelStacks is the memory that a point's threads cost in the kernel.
func (p *Point) KernelStacks() float64 { return p.Of(ThreadsPeak).Median * kernelStack }

// Size works from each gateway's highest carried rate up to the target. A higher rate would flatter it,
// as CPU per request falls with load.
func (s *Summary) Size(d Demand) (sizings []Sizing) {
	for _, c := range s.Capacities {
		nan := math.NaN()
		sizing := Sizing{Gateway: c.Gateway, Params: c.Params, Workers: nan, VCPUs: nan, Nodes: nan, WorkersPerNode: nan, MemoryPerNode: nan}
		for _, p := range s.Points {
			if p.Gateway == c.Gateway && p.Params.String() == c.Params.String() && p.Carried() && c.Best != nil &&
				p.Level.Rate <= c.Best.Level.Rate && (sizing.Basis == nil || p.Level.Rate <= d.Rate) {
				sizing.Basis = p
			}
		}
		if sizing.Basis != nil {
			sizing.fill(d)
		}
		sizings = append(sizings, sizing)
	}
	return sizings
}

func (z *Sizing) fill(d Demand) {
	p := z.Basis
	provided := d.Rate / (1 - d.Headroom)
	z.VCPUs = provided * p.Of(CPUPerRequest).Median / 1e6
	working := math.Ceil(z.VCPUs / float64(d.NodeCPUs))
	z.Nodes = working + float64(d.Spare)
	if p.Subject.Workers > 0 {
		z.Workers = math.Ceil(provided * p.Tally.Latency.Mean().Seconds()) // Little's law
		z.WorkersPerNode = math.Ceil(z.Workers / working)
	}
	// Memory above idle follows the requests in flight. A pool's idle memory follows its size.
	replicas := float64(max(p.Subject.Replicas, 1))
	growth := provided / working / p.Level.Rate
	idle, extra := p.Of(RSSIdle).Median/replicas, p.Of(RSSPeak).Median-p.Of(RSSIdle).Median
	if p.Subject.Workers > 0 {
		extra += p.KernelStacks()
		idle += p.Of(AnonIdle).Median / replicas * max(z.WorkersPerNode/float64(p.Subject.Workers)-1, 0)
	}
	z.MemoryPerNode = idle + extra*growth
	z.Extrapolated = !(d.Rate/working <= p.Level.Rate/replicas)
}
