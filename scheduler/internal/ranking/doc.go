// Package ranking keeps, for a class of pods, the nodes in the order of
// kube-scheduler's total score.
//
// One ordered list cannot do that. Several scores are scaled by the extremes
// among the feasible nodes, and one placement shifts the spread score of a whole
// zone. So the nodes are put in groups that agree on every input to those scores
// and to the filters that count pods in a domain. Within a group only the scores
// of the node's own resources differ, and the group is kept in their order.
//
// A decision first reads the cluster's log from where the ranking left off, and
// moves the nodes that changed. Then it judges one node of each group, scales
// the scores, and compares the groups' first nodes. Neither step depends on how
// many nodes or pods the cluster has.
package ranking
