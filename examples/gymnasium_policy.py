"""Dolls play a Gymnasium environment: python examples/gymnasium_policy.py [CartPole-v1]"""

import sys

import gymnasium as gym
import numpy as np
import torch

import doomformer as df

env = gym.wrappers.FlattenObservation(gym.make(sys.argv[1] if sys.argv[1:] else "CartPole-v1"))
discrete = isinstance(env.action_space, gym.spaces.Discrete)


def play(act, seed):
    """One episode's reward and observations."""
    seen, total, over = [env.reset(seed=seed)[0]], 0.0, False
    while not over:
        observation, reward, ended, cut_short, _ = env.step(act(seen[-1]))
        seen, total, over = [*seen, observation], total + reward, ended or cut_short
    return total, seen


def in_floats(policy):
    def act(observation):
        scores = policy(torch.tensor(observation, dtype=torch.float32)).detach().numpy()
        return scores.argmax() if discrete else scores

    return act


# Put your own trained module here. This one is the best of 100 random ones.
torch.manual_seed(0)
sizes = env.observation_space.shape[0], gym.spaces.flatdim(env.action_space)
candidates = [torch.nn.Linear(*sizes, bias=False) for _ in range(100)]
policy = max(candidates, key=lambda own: min(play(in_floats(own), seed)[0] for seed in range(3)))

observations = np.float32([row for seed in range(5) for row in play(in_floats(policy), seed)[1]])
net = df.convert(policy, observations, task="classify" if discrete else "regress")
net = df.with_argmax(net) if discrete else net
with df.compile(net) as brain:
    decode = net.decode_classes if discrete else net.decode
    reward, _ = play(lambda observation: decode(brain(net.encode(observation, clip=True))), seed=100)
print(f"reward {reward:g} by dolls, and {play(in_floats(policy), 100)[0]:g} in floats")
