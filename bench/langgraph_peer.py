"""LangGraph's side: `langgraph_peer.py chain|fan-out NODES DATABASE` prints the seconds of one run.

Imports and building the graph are left out of the time, in LangGraph's favour.
"""

import operator
import sys
import time
from typing import Annotated, Any, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send


class Count(TypedDict):
    count: int


class Items(TypedDict):
    items: Annotated[list[int], operator.add]


def chain(nodes: int) -> tuple[Any, Any, Any]:
    graph = StateGraph(Count)
    graph.add_sequence(
        [(f"n{n}", lambda state: {"count": state["count"] + 1}) for n in range(nodes)]
    )
    graph.add_edge(START, "n0")
    return graph, {"count": 0}, {"count": nodes}


def fan_out(nodes: int) -> tuple[Any, Any, Any]:
    graph = StateGraph(Items)
    graph.add_node("member", lambda item: {"items": [item]})
    graph.add_conditional_edges(START, lambda _: [Send("member", item) for item in range(nodes)])
    graph.add_edge("member", END)
    return graph, {"items": []}, {"items": list(range(nodes))}


def main() -> None:
    shape, nodes, database = sys.argv[1], int(sys.argv[2]), sys.argv[3]
    graph, start, expected = {"chain": chain, "fan-out": fan_out}[shape](nodes)
    with SqliteSaver.from_conn_string(database) as saver:
        compiled = graph.compile(checkpointer=saver)
        config = {"configurable": {"thread_id": "run"}, "recursion_limit": nodes + 10}
        began = time.perf_counter()
        result = compiled.invoke(start, config)
        seconds = time.perf_counter() - began
    assert result == expected
    print(seconds)


if __name__ == "__main__":
    main()
